"""Running policies in environments, and what comes out."""
