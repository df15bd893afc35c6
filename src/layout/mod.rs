//! Link order from a profile: branch references, call-graph clusters and groups of globals.
