"""Imports follow the layers of docs/architecture.md. A `lazy` import counts like any other."""

import ast
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from types import LazyImportType

import drop7

SOURCE = Path(drop7.__file__).parent
# A module may import from its own layer and from earlier ones. Reading a run needs only those before `network`.
LAYERS = [
    *(
        "errors",
        "extras",
        "specs",
        "fileio",
        "runtime",
        "jit",
        "engine",
        "game",
        "formats",
        "results",
        "reporting",
    ),
    *("network", "evaluators", "planners", "kernels", "mcts", "external", "registry", "runners", "solver"),
    *("analysis", "experiments", "training", "d7p", "gym", "web", "cli", "__main__"),
]
TREES = {
    ".".join(file.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        file.read_bytes()
    )
    for file in SOURCE.rglob("*.py")
    if file != SOURCE / "__init__.py"
}


def iterate_imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in (name.removeprefix("drop7.") for name in names if name.startswith("drop7.")):
            yield name if name in TREES else name.rpartition(".")[0] or name


IMPORTS = {module: set(iterate_imports(tree)) for module, tree in TREES.items()}
EDGES = [(module, imported) for module in IMPORTS for imported in sorted(IMPORTS[module])]


def get_layer_index(module):
    return LAYERS.index(module.partition(".")[0])


def test_no_module_imports_from_a_later_layer():
    assert ("runners.pool", "registry") in EDGES
    assert [edge for edge in EDGES if get_layer_index(edge[1]) > get_layer_index(edge[0])] == []


def test_imports_have_no_cycle():
    TopologicalSorter(IMPORTS).prepare()


def test_only_the_network_package_imports_an_architecture():
    importers = [module for module, imported in EDGES if imported.startswith("network.embedding")]
    assert importers and [module for module in importers if not module.startswith("network")] == []


def test_every_lazy_import_resolves():
    """Python would notice only on first use, and never for a name that is used in annotations alone."""
    for module in ["drop7", *[f"drop7.{name}" for name in TREES if name != "__main__"]]:
        for value in list(vars(import_module(module)).values()):
            if isinstance(value, LazyImportType):
                value.resolve()
    assert sorted(drop7.__all__) == [name for name in dir(drop7) if callable(getattr(drop7, name))]
