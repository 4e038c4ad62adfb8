"""The compiled hot loops: plain arrays in and out, no I/O, and no bounds checks."""
