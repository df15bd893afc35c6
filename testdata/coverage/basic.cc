#include "basic.h"
int decide(int a, int b) {
  if (BOTH(a, b) || WRAP(b)) return 1;  if (ID(a) &&
     ID(b > 3)) return 4;
#if 0
  skipped
#endif
  while (0) {}
  // A comment is no code.
  if (1 || a) b++;
  switch (a) {
    case 1: { b++;
      break;
    }
    default: break;
  }
  return a && (b || a > 4);
}
int main() {
  for (int i = 0; i < 1234; i++) decide(0, 0);
  decide(1, 1); decide(0, 7); decide(1, 0); decide(5, 0);
  return sign(1) + sign(-1.0);
}
char never(char x) { return sign(x); }
