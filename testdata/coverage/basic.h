#define BOTH(a,b) ((a) && (b))
#define WRAP(a) (BOTH(a, a > 2) || a == 7)
#define ID(x) x
template <class T> int sign(T x) {
  if (x < 0 && sizeof(T) > 4)
    return -1;
  else
    return 1;
}
static inline int unused(int n) { return n ? 1 : 2; }
