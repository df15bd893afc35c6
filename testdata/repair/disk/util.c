/* The same file name, function name and control flow as in the other directory. */
static volatile int seen;

static int step(int x) {
  if (x % 10)
    seen = x;
  return x;
}

int (*disk_step(void))(int) { return step; }
