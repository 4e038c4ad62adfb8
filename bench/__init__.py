"""The measurements behind every published figure. docs/performance.md gives their method."""
