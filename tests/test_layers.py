"""The parts of the package keep to their own business."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

from fastmnl.policies.registry import POLICIES

ROOT = Path(__file__).parents[1]
# Each part may import itself and the parts of later lines.
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"studies", "adapters", "precompile"},
    {"execution"},
    {"policies"},
    {"analysis"},
    {"engine"},
    {"environments"},
    {"designs"},
    {"problem", "fitting"},
    {"user_code"},
    {"io", "support"},
    {"kernels"},
    {"inputs"},
    {"errors", "_version"},
]
TREES = {
    ".".join(("fastmnl", *path.relative_to(ROOT).with_suffix("").parts[folder == "fastmnl" :])): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for folder in ("fastmnl", "kernels")
    for path in (ROOT / folder).rglob("*.py")
}
CLASSES = [
    (module, node) for module, tree in TREES.items() for node in tree.body if isinstance(node, ast.ClassDef)
]


def family_of(*roots):
    """These classes and all that derive from them, with their modules."""
    names = set(roots)
    for _ in CLASSES:
        names |= {node.name for _, node in CLASSES if names & set(map(ast.unparse, node.bases))}
    return [(module, node) for module, node in CLASSES if node.name in names]


def private_members(node):
    own = (part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute) and is_own(part))
    methods = (part.name for part in node.body if isinstance(part, ast.FunctionDef))
    return {name for name in (*own, *methods) if re.fullmatch("_[a-z].*", name)}


def is_own(attribute):
    return ast.unparse(attribute.value) in ("self", "cls", "super()")


def test_only_its_own_module_and_its_subclasses_touch_a_learners_private_members():
    family = family_of("Learner", "Core", "Actor")
    assert {"SwitchingCore", "OptimisticActor"} < {node.name for _, node in family}
    private = set().union(*(private_members(node) for _, node in family))
    # A name that another kind of class has too is judged by what the object is called.
    shared = set().union(*(private_members(node) for module, node in CLASSES if (module, node) not in family))
    touched = {
        (module, ast.unparse(node))
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in private and not is_own(node)
        if node.attr not in shared or re.search("(learner|core|actor)$", ast.unparse(node.value))
        if not any(home == module and node.attr in private_members(owner) for home, owner in family)
    }
    assert touched == set()


def imports_of(module):
    """The modules of the package that this one imports, at its top or inside a function."""
    names = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names |= {source, *(f"{source}.{alias.name}" for alias in node.names)}
    return (names | {f"{name}.__init__" for name in names}) & TREES.keys() - {"fastmnl.__init__"}


IMPORTS = {module: imports_of(module) for module in TREES}


def test_no_modules_import_each_other():
    assert "fastmnl.io.archive" in IMPORTS["fastmnl.studies.folder"]
    TopologicalSorter(IMPORTS).prepare()


def test_imports_run_one_way():
    depth = {part: number for number, layer in enumerate(LAYERS) for part in layer}
    assert {module.split(".")[1] for module in TREES} == depth.keys()
    upward = [
        (module, target)
        for module, targets in IMPORTS.items()
        for target in targets
        if (own := module.split(".")[1]) != (other := target.split(".")[1]) and depth[own] >= depth[other]
    ]
    # `CatalogEnv.log` returns a `Log`.
    upward = [
        edge for edge in upward if edge[0] != "fastmnl.environments.catalog" or ".analysis." not in edge[1]
    ]
    assert upward == []


def test_the_engine_knows_no_algorithm():
    """Neither it nor the driver imports a policy's code, even by way of another module, or names a policy."""
    generic = {module for module in TREES if re.search(r"\.(engine|play|execution)\.", module)}
    generic.remove("fastmnl.execution.reproduction")  # the paper's experiments
    reached = set(generic)
    while more := set().union(*map(IMPORTS.get, reached)) - reached:
        reached |= more
    assert {module for module in reached if ".policies." in module} == set()
    algorithms = {*POLICIES, *(title for _, title in POLICIES.values())}
    named = {
        (module, word)
        for module in generic
        for node in ast.walk(TREES[module])
        for word in (getattr(node, field, None) for field in ("id", "attr", "value"))
        if isinstance(word, str) and word in algorithms
    }
    assert named == set()
