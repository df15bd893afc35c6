//! The fast path and the threads, against the general path on one thread.
