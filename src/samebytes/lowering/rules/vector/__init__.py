"""The `vector` dialect. A wide vector is a compound of its lanes, and has no instruction."""
