//! Job binaries, written as a user would write them.
