//! The `--sample` side of `merge`, `show` and `overlap`.
