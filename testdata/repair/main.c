/* Calls static functions of two files through pointers. -DEDITED is the next release. */
typedef int (*step)(int);
step disk_step(void), net_step(void);

static __attribute__((noinline)) int repeat(step function, int times) {
  int sum = 0;
  for (int i = 0; i < times; i++)
    sum += function(i);
  return sum;
}

#ifdef EDITED
int added(int x) { return x ? x + 1 : 7; }
#else
int dropped(int x) { return x * 2; }
#endif

int main(void) {
  int sum = repeat(disk_step(), 9000) + repeat(net_step(), 1000);
#ifdef EDITED
  if (sum & 1)
    sum = added(repeat(net_step(), sum & 7));
#else
  sum = dropped(sum);
#endif
  return sum == 42;
}
