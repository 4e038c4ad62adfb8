"""The wheel, and what an installed copy does without extras, without a cache, and on a second start."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from fastmnl.cli.main import main

ROOT = Path(__file__).parents[1]
EXTRAS = ["dask", "distributed", "gymnasium", "coba", "statsmodels", "sklearn", "pyarrow", "pytest"]
NOTICE = "compiling kernels"


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution of a copy, so that both are tested and the checkout stays clean."""
    source = tmp_path_factory.mktemp("source")
    for folder in ("fastmnl", "kernels"):
        shutil.copytree(ROOT / folder, source / folder, True, shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    python("-m", "build", "--no-isolation", cwd=source)
    (built,) = (source / "dist").glob("*.whl")
    with zipfile.ZipFile(built) as archive:
        yield archive


@pytest.fixture
def installed(wheel, tmp_path):
    """Runs code on the unpacked wheel, from another folder, with no extra and no writable home."""
    site = tmp_path / "site"
    wheel.extractall(site)
    # A file where a folder should be stops even root from writing.
    (tmp_path / "home").touch()
    variables = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    variables |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home")) | {"PYTHONPATH": str(site)}
    prelude = (
        f"import sys; sys.modules.update(dict.fromkeys({EXTRAS}))\n"
        "import fastmnl as fm, fastmnl.kernels\n"
        f"assert fastmnl.kernels.__file__.startswith({str(site)!r})\n"
    )
    return lambda code: python("-c", prelude + code, cwd=tmp_path, env=variables)


def test_wheel_holds_every_module_under_one_name(wheel):
    names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    modules = {path for folder in ("fastmnl", "kernels") for path in (ROOT / folder).rglob("*.py")}
    expected = {"fastmnl/" + path.relative_to(ROOT).as_posix().removeprefix("fastmnl/") for path in modules}
    assert names == expected | {"fastmnl/py.typed", "fastmnl/__init__.pyi"}


def test_installed_command_runs_without_extras_and_compiles_once(installed):
    # Uniform play has the fewest kernels to compile in this new place.
    code = (
        "[getattr(fm, name) for name in fm.__all__]\n"
        "from importlib.metadata import entry_points\n"
        "sys.exit(entry_points(group='console_scripts')['fastmnl'].load()(['run', '--policy', 'uniform']))"
    )
    first, second = installed(code), installed(code)
    assert "100,000 rounds" in first.stdout
    assert (NOTICE in first.stderr, NOTICE in second.stderr) == (True, False)


def test_without_the_compiler_the_import_says_why_it_fails():
    command, variables = [sys.executable, "-c", "from fastmnl import RSMNL"], {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=os.environ | variables)
    assert "ImportError: fastmnl does not support NUMBA_DISABLE_JIT=1" in done.stderr


def test_read_only_install_with_no_home_works_uncached(installed, tmp_path):
    for package in (tmp_path / "site/fastmnl/kernels").rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    done = installed("print(fm.SyntheticEnv().instance().rounds(2).arms.shape)")
    assert done.stdout == "(2, 10, 3)\n"
    assert not list(tmp_path.rglob("numba-*"))


def test_second_start_of_the_main_job_compiles_nothing():
    job = ["run", "--policy", "rs-mnl", "--preset", "practical", "--horizon", "1e5", "--seeds", "2"]
    assert main(job) == 0
    code = (
        "from numba.core import event\n"
        "from fastmnl.cli.main import main\n"
        "with event.install_recorder('numba:compile') as compilations:\n"
        f"    assert main({job}) == 0\n"
        "assert not compilations.buffer, compilations.buffer[0][1].data"
    )
    assert "rs-mnl" in python("-c", code, cwd=ROOT).stdout
