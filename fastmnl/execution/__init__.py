"""Running policies in environments: one run, a comparison, and the paper's experiments."""
