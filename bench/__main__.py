"""Run all sections, or the named ones: python -m bench [SECTION ...]."""

import argparse
import platform
import time
from importlib import import_module
from importlib.metadata import version

import psutil
from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_limits

SECTIONS = [
    "targets",
    "peers",
    "fitting",
    "startup",
    "policies",
    "growth",
    "long_run",
    "designs",
    "kernels",
    "contest",
    "claims",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    sections = parser.parse_args().sections or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()}")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "scipy"))
    print(
        f"{get_host_cpu_name()}, {psutil.cpu_count()} cores; Python {platform.python_version()}, {libraries}"
    )
    for section in sections:
        module, began = import_module(f"bench.{section}"), time.perf_counter()
        print(f"\n## {section}\n", flush=True)
        with threadpool_limits(1):
            module.main()
        print(f"({section} took {time.perf_counter() - began:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
