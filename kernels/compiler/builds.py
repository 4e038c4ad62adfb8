"""What machine code depends on besides its source: libraries, system, CPU and the settings of Numba."""

import platform
import sys
from functools import cache
from typing import NamedTuple

import llvmlite
import numba
from llvmlite import binding

from .naming import digest

# Raise it when `dispatchers` or `store` change what a file holds.
_FORMAT = 2
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT", "ENABLE_AVX")


class Build(NamedTuple):
    numba: str
    llvmlite: str
    python: str
    system: str
    cpu: str
    features: str
    settings: str

    @property
    def name(self) -> str:
        """The folder for kernels of this build."""
        return f"numba-{self.numba}-{self.python}-{self.cpu}-{digest(repr((_FORMAT, *self)))[:10]}"


@cache
def cpu_features() -> dict[str, bool]:
    try:
        return dict(binding.get_host_cpu_features())
    except RuntimeError:  # LLVM cannot list them on every system, and then uses none.
        return {}


@cache
def native_build() -> Build:
    """The build that this process compiles."""
    config = numba.config
    present = ",".join(sorted(name for name, has in cpu_features().items() if has))
    return Build(
        numba=numba.__version__,
        llvmlite=llvmlite.__version__,
        python=f"{sys.implementation.cache_tag}{getattr(sys, 'abiflags', '')}",
        system=f"{sys.platform}-{platform.machine()}",
        cpu=config.CPU_NAME or binding.get_host_cpu_name(),
        features=present if config.CPU_FEATURES is None else config.CPU_FEATURES,
        settings=" ".join(f"{name}={int(getattr(config, name) or 0)}" for name in _SETTINGS),
    )
