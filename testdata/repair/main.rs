//! A generic with two instances of equal control flow, and calls through a trait object.

use std::hint::black_box;

trait Shape {
    fn area(&self) -> u64;
}

struct Square(u64);
struct Line(u32);

impl Shape for Square {
    fn area(&self) -> u64 {
        at_most(self.0, black_box(90)) * self.0
    }
}

impl Shape for Line {
    fn area(&self) -> u64 {
        at_most(self.0, black_box(3)).into()
    }
}

#[inline(never)]
fn at_most<T: PartialOrd>(value: T, limit: T) -> T {
    if value > limit { black_box(limit) } else { value }
}

#[inline(never)]
fn measure(shape: &dyn Shape) -> u64 {
    shape.area() + 1
}

fn main() {
    for i in 0..10_000 {
        let shape: &dyn Shape = if i % 10 == 0 { &Line(i) } else { &Square(i.into()) };
        black_box(measure(black_box(shape)));
    }
}
