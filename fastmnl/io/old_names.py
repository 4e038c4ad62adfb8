"""Modules that have moved. Pickles name the module of each class, so the old names must still import."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "fastmnl._archive": "fastmnl.io.archive",
    "fastmnl._frames": "fastmnl.inputs._frames",
    "fastmnl._settings": "fastmnl.inputs.settings",
    "fastmnl._streams": "fastmnl.support.streams",
    "fastmnl.experiments": "fastmnl.execution",
    "fastmnl.experiments.comparison": "fastmnl.analysis.comparison",
    "fastmnl.experiments.evaluation": "fastmnl.analysis.evaluation",
    "fastmnl.experiments.log": "fastmnl.analysis.log",
    "fastmnl.experiments.reproduction": "fastmnl.execution.reproduction",
    "fastmnl.experiments.result": "fastmnl.analysis.result",
    "fastmnl.experiments.simulation": "fastmnl.execution.simulation",
    "fastmnl.experiments.tracks": "fastmnl.execution.tracks",
    "fastmnl.kernels.newton": "fastmnl.kernels.model.newton",
    "fastmnl.policies.bmnlcb": "fastmnl.policies.b_mnl_cb",
    "fastmnl.policies.ecolog": "fastmnl.policies.ada_ofu_ecolog",
    "fastmnl.policies.mlogb": "fastmnl.policies.oful_mlogb",
    "fastmnl.policies.ofulog": "fastmnl.policies.ofulog_plus",
    "fastmnl.policies.rsglincb": "fastmnl.policies.rs_glincb",
    "fastmnl.policies.rsmnl": "fastmnl.policies.rs_mnl",
}


class OldNames:
    """An import finder and loader that answers an old name with the module's present self."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
