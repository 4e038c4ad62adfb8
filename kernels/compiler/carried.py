"""The compiled kernels that a wheel may carry, and whether they fit this process."""

import json
from functools import cache
from pathlib import Path

import numba

from .builds import Build, cpu_features, native_build

ROOT = Path(__file__).with_name("carried-kernels")
MANIFEST = "build.json"
CPU = "x86-64-v3"
_FEATURES = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
_TITLES = {"numba": "Numba", "llvmlite": "llvmlite", "python": "Python", "system": "the system"}


def wanted_build() -> Build:
    """This process's build, for the CPU that wheels are made for."""
    return native_build()._replace(cpu=CPU, features="")


def lacking_features() -> list[str]:
    return [name for name in _FEATURES.split() if not cpu_features().get(name)]


@cache
def _machine_misfit() -> str | None:
    if numba.config.CPU_NAME or numba.config.CPU_FEATURES is not None:
        return "NUMBA_CPU_NAME or NUMBA_CPU_FEATURES is set"
    if lacking := lacking_features():
        return f"this CPU lacks {', '.join(lacking)}"
    return None


def folder() -> Path | None:
    """Where carried kernels lie if any fit. The folder's name tells the build."""
    return None if _machine_misfit() else ROOT / wanted_build().name


def why_unused() -> str | None:
    """Why a kernel has to be compiled although the installation carries some. None if it carries none."""
    if not ROOT.exists():
        return None
    try:
        build = Build(**json.loads((ROOT / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        return _machine_misfit() or f"{ROOT / MANIFEST} is damaged"
    differences = [
        f"they need {_TITLES.get(name, 'the ' + name)} {needed}, not {present}"
        for name, needed, present in zip(Build._fields, build, wanted_build(), strict=True)
        if needed != present
    ]
    return (
        _machine_misfit() or "; ".join(differences) or "a source has changed, or a file is damaged or missing"
    )
