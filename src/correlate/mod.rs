//! Records for correlated profiles, from a binary or its debug information.
