"""`fastmnl compile`: every kernel into the cache, for an image or a shared folder."""

import argparse

from .run_flags import value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jobs", type=value, default=-1, metavar="N", help="processes (default: -1, one for each core)"
    )


def main(arguments: argparse.Namespace) -> int:
    from ..precompile.driver import compile_all

    files = compile_all(arguments.jobs)
    print(f"{len(files)} kernels are ready in", *sorted({file.parent for file in files}))
    return 0
