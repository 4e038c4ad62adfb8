"""Running policies in environments: one run, or many on threads, processes or a cluster."""
