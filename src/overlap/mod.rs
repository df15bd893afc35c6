//! How alike two instrumentation profiles are, as `llvm-profdata overlap` measures it.
