"""Imports point down and form no cycle, the root stays small, and class names are unique."""

import ast
import graphlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# A module may import from its own package, and from the layers listed before its own.
LAYERS = [
    "errors",
    "_support",
    "text",
    "circuit",
    "graphical constraints result tables",
    "passes bayesnet",
    "solving",
    "export formats",
    "problem",
    "imputation learning",
    "__init__",
    "report bench",
    "cli",
    "__main__",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}
TREES = {
    ".".join(path.relative_to(package.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for package in (ROOT / "padd", ROOT / "compiler" / "spnopt")
    for path in sorted(package.rglob("*.py"))
}


def resolve_module(name):
    """Return the project's module that defines a dotted name, or else the library's name."""
    while "." in name and name not in TREES and f"{name}.__init__" not in TREES:
        name = name.rpartition(".")[0]
    return f"{name}.__init__" if f"{name}.__init__" in TREES else name


def iter_imports(node, include_type_only):
    """Yield each imported module, at any depth: an import inside a function counts too."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from (resolve_module(alias.name) for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            assert not child.level, "imports are absolute"
            yield from (resolve_module(f"{child.module}.{alias.name}") for alias in child.names)
        elif include_type_only or not ast.unparse(child).startswith("if TYPE_CHECKING"):
            yield from iter_imports(child, include_type_only)


def test_imports_point_down():
    upward = []
    for module in (name for name in TREES if name.startswith("spnopt.")):
        layer = module.split(".")[1]
        for target in iter_imports(TREES[module], include_type_only=True):
            target_layer = target.split(".")[1] if target.startswith("spnopt.") else layer
            if target_layer != layer and RANK[target_layer] >= RANK[layer]:
                upward.append(f"{module} imports {target}")
    assert not upward


def test_only_type_annotations_form_import_cycles():
    graph = {name: set(iter_imports(tree, include_type_only=False)) for name, tree in TREES.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= TREES.keys()


def test_padd_imports_no_circuit_or_solver():
    libraries = {
        target.partition(".")[0]
        for name, tree in TREES.items()
        if name.startswith("padd.")
        for target in iter_imports(tree, include_type_only=True)
    }
    assert "padd" in libraries and not libraries & {"spnopt", "ortools", "numba"}


def test_importing_the_package_loads_no_heavy_library():
    command = [sys.executable, "-c", "import sys, spnopt; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "numpy" in loaded and not loaded & {"ortools", "numba", "sympy", "pandas", "scipy"}


def test_class_names_are_unique():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    counts = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []
