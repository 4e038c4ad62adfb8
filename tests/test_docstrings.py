"""Runs the examples in docstrings, which may use `fm` and `np` without importing them."""

import doctest
import importlib
import inspect
from pathlib import Path

import numpy as np
import pytest

import fastmnl as fm

ROOT = Path(__file__).parents[1]
MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in (ROOT / "fastmnl").rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("module", MODULES)
def test_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = doctest.testmod(importlib.import_module(module), extraglobs={"fm": fm, "np": np})
    assert found.attempted and not found.failed


@pytest.mark.parametrize("name", ["Log", "Problem", "CatalogEnv", "TableEnv", "fit_mnl", "evaluate"])
def test_a_signature_is_short_enough_to_read(name):
    assert len(str(inspect.signature(getattr(fm, name)))) < 400
