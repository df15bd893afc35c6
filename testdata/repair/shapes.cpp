// Templates, and virtual calls to local classes. -DEDITED is the next release.
#ifdef EDITED
#define RELEASE v2
#else
#define RELEASE v1
#endif
#define KEEP __attribute__((noinline))

namespace geo {
inline namespace RELEASE {
template <class A, class B> struct Pair { A first; B second; };

template <class T, int N> struct Row {
  T items[N];
  KEEP bool operator<(const Row &other) const {
    for (int i = 0; i < N; i++)
      if (items[i].first != other.items[i].first)
        return items[i].first < other.items[i].first;
    return false;
  }
};
}

template <class T> KEEP T clamp(T x, T limit) { return x > limit ? limit : x; }
}

struct Shape {
  virtual int area(int scale) const = 0;
};

namespace {
struct Square : Shape {
  int area(int scale) const override { return geo::clamp(scale, 90) * scale; }
};
struct Line : Shape {
  int area(int scale) const override { return geo::clamp<long>(scale, 3); }
};
}

KEEP int measure(const Shape &shape, int scale) { return shape.area(scale); }

int main() {
  Square square;
  Line line;
  geo::Row<geo::Pair<int, const char *>, 8> a{}, b{};
  int sum = 0;
  for (int i = 0; i < 10000; i++) {
    b.items[i % 8].first = i % 3;
    sum += measure(i % 10 ? static_cast<Shape &>(square) : line, i % 100) + (a < b);
  }
  return sum == 42;
}
