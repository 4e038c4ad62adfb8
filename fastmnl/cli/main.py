"""The `fastmnl` command. Only the chosen subcommand's module is imported, so that `--help` is instant.

A subcommand's module has `add_arguments(parser)` and `main(arguments) -> exit status`.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from .._version import VERSION

COMMANDS = {
    "run": "simulate policies on a synthetic bandit or on a table",
    "sweep": "run a study file, or go on with one that was stopped",
    "plot": "draw the results in a folder",
    "reproduce": "run the paper's three experiments",
    "paper-script": "take the flags of the authors' main.py, and write its files",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\n")


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = _Parser(prog="fastmnl", description="Simulate multinomial-logit contextual bandits.")
    parser.add_argument("--version", action="version", version=f"fastmnl {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv and argv[0] == name:
            module = import_module(f"{__package__}.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(main=module.main)
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.main(arguments))
    except (ValueError, TypeError, OSError, ImportError) as error:
        print("fastmnl: error:", *str(error).split(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("fastmnl: interrupted", file=sys.stderr)
        return 130
