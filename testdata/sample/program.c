/* A program whose code depends on its sample profile. Profiles count lines from `int name(`. */
void rare(int), often(int);

int mix(int x) {
  if (x % 3)
    often(x);
  else
    rare(x);
  return x * 7;
}

static __attribute__((noinline)) int helper(int x) {
  if (x > 9)
    often(x);
  else
    rare(x);
  return x + 1;
}

int unused(int x) { return helper(x) + 2; }

int run(int n, int (*callback)(int)) {
  int sum = 0;
  for (int i = 0; i < n; i++) {
    sum += mix(i);
    sum += callback(i);
  }
  return sum + helper(n);
}
