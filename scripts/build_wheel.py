"""Build a wheel that carries every kernel, compiled for x86-64-v3. `make wheel` runs it."""

import json
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

import fastmnl
from fastmnl.kernels.compiler import carried
from fastmnl.kernels.compiler.builds import native_build
from fastmnl.precompile.driver import compile_all

ROOT = Path(__file__).parents[1]


def _python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def _edit(file: Path, pattern: str, line: str) -> None:
    text, count = re.subn(f"(?m)^{pattern}.*$", line, file.read_text("utf-8"))
    if count != 1:
        raise ValueError(f"{file.name} has {count} lines that match {pattern}, not one")
    file.write_text(text, "utf-8")


def _tag() -> str:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    # The kernels name no version of any library, so they ask no more of glibc than Numba does.
    system = "manylinux_2_17_x86_64" if platform.libc_ver()[0] == "glibc" else sysconfig.get_platform()
    return f"{python}-{python}{getattr(sys, 'abiflags', '')}-{re.sub('[-.]', '_', system)}"


def add_kernels(plain: Path, kernels: Collection[Path], folder: Path) -> None:
    """Write a copy of a plain wheel that carries these files, and asks for what they need."""
    build = carried.wanted_build()
    if {file.parent.name for file in kernels} != {build.name}:
        raise ValueError(f"the kernels were not compiled for {build.name}")
    with TemporaryDirectory() as scratch:
        _python("wheel", "unpack", plain, "--dest", scratch)
        (tree,) = Path(scratch).iterdir()
        root = tree / "fastmnl" / "kernels" / "compiler" / carried.ROOT.name
        (root / build.name).mkdir(parents=True)
        (root / carried.MANIFEST).write_text(json.dumps(build._asdict(), indent=1))
        for file in kernels:
            shutil.copy(file, root / build.name)
        (info,) = tree.glob("*.dist-info")
        for name, version in {"numba": build.numba, "llvmlite": build.llvmlite}.items():
            _edit(info / "METADATA", rf"Requires-Dist: {name}\b", f"Requires-Dist: {name}=={version}")
        _edit(info / "WHEEL", "Root-Is-Purelib:", "Root-Is-Purelib: false")
        _edit(info / "WHEEL", "Tag:", f"Tag: {_tag()}")
        folder.mkdir(parents=True, exist_ok=True)
        _python("wheel", "pack", tree, "--dest-dir", folder)


def main(folder: Path) -> None:
    if lacking := carried.lacking_features():
        sys.exit(
            f"building runs the kernels, which are for {carried.CPU}; this CPU lacks {', '.join(lacking)}"
        )
    if native_build() != carried.wanted_build():
        sys.exit(f"set NUMBA_CPU_NAME={carried.CPU} and an empty NUMBA_CPU_FEATURES, as `make wheel` does")
    kernels = compile_all()
    with TemporaryDirectory() as scratch:
        _python("build", "--no-isolation", "--outdir", scratch, ROOT)
        add_kernels(next(Path(scratch).glob("*.whl")), kernels, folder)
    print(f"{folder}/fastmnl-{fastmnl.__version__}-{_tag()}.whl carries {len(kernels)} kernels")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
