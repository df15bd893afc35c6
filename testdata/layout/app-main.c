// A program whose few busy functions and globals lie a page apart, between unused ones.
#define FILLER(name)                                             \
  void name(void) { __asm__ volatile(".rept 4096\nnop\n.endr"); } \
  long name##_table[512] = {1};

long total = 1;
FILLER(unused_1)
long steps = 1;
FILLER(unused_2)
long errors = 1;

long mix(long value);
void report(void);

// The other file has a namesake, which never runs.
static long scale(long value) {
  total += value;
  return 3 * value + steps++;
}
FILLER(unused_3)

static long on_even(long value) { return value / 2; }
FILLER(unused_4)
static long on_overflow(long value) { return value + errors++; }
long (*handlers[])(long) = {on_even, on_overflow};

int main(int argc, char **argv) {
  long value = argc;
  for (int i = 0; i < 1000; i++) value = handlers[argc > 100](mix(scale(value))) % 1000;
  if (argc > 100) report();
  return value < 0;
}
