//! How profiles compare with each other and with a program, and how to repair them.
