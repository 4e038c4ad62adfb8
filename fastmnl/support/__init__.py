"""What every layer above the kernels needs: random streams, Ctrl-C and optional libraries."""
