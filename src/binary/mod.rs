//! Profile sections, symbols and build ids in object files, programs and archives.
