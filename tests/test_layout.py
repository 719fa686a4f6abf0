"""The package's layers, its rule for what is private, and its lazy top-level names."""

import ast
from collections import Counter
from importlib import import_module
from pathlib import Path

import shiftmatch

ROOT = Path(shiftmatch.__file__).parent
TREES = {
    path.relative_to(ROOT): ast.parse(path.read_text("utf-8"))
    for path in sorted(ROOT.rglob("*.py"))
}
TOP = Path("__init__.py")
# From the top down. A folder may import from its own layer and from those below.
LAYERS = [
    {"cli", "report", "plots", "reproduce", "distributed"},
    {"storage", "serving"},
    {"workflow"},
    {"selection", "assessment"},
    {"adapted"},
    {"dmm"},
    {"ensemble"},
    {"learners", "diagnostics"},
    {"methods", "mixing"},
    {"bounds"},
    {"tables", "datasets"},
    {"svm", "discrepancy"},
    {"kernels"},
    {"base", "partitions", "pages"},
]
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
COMPILED = {stub.stem for stub in ROOT.rglob("*.pyi")}


def nodes(tree, *kinds):
    return [node for node in ast.walk(tree) if isinstance(node, kinds)]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def imported(tree):
    """Return the dotted path, below the package, of all that a file imports from it."""
    names = [alias.name for node in nodes(tree, ast.Import) for alias in node.names]
    for node in nodes(tree, ast.ImportFrom):
        assert node.level == 0, "imports are absolute"
        names += [f"{node.module}.{alias.name}" for alias in node.names]
    return [name.split(".")[1:] for name in names if name.startswith("shiftmatch.")]


def defined(tree):
    names = {node.name for node in nodes(tree, ast.FunctionDef, ast.ClassDef)}
    for node in nodes(tree, ast.Name, ast.Attribute):
        if isinstance(node.ctx, ast.Store):
            names.add(node.id if isinstance(node, ast.Name) else node.attr)
    return names


def test_every_file_is_in_a_layer():
    assert {path.parts[0] for path in TREES} == {*DEPTH, "__init__.py", "__main__.py"}


def test_imports_point_downwards():
    upwards = []
    for path, tree in TREES.items():
        for first, *_ in imported(tree):
            home = shiftmatch._HOMES.get(first, "kernels" if first == "_core" else first)
            depth = DEPTH.get(home.split(".")[0], len(LAYERS))
            if depth < DEPTH.get(path.parts[0], 0):
                upwards.append(f"{path} imports {first}")
    assert not upwards


def test_no_two_classes_share_a_name():
    names = Counter(node.name for tree in TREES.values() for node in nodes(tree, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_only_kernels_imports_the_core():
    users = {path.parts[0] for path, tree in TREES.items() if ["_core"] in imported(tree)}
    assert users == {"kernels"}


def test_only_public_modules_list_names():
    listing = {path for path, tree in TREES.items() if "__all__" in defined(tree)}
    assert listing == {TOP, *(module / TOP for module in map(Path, shiftmatch._MODULES))}


def test_no_file_or_folder_has_a_leading_underscore():
    assert not [path for path in TREES if any(map(is_private, path.with_suffix("").parts))]


def test_an_underscored_name_stays_in_its_file_or_class_family():
    ours = set().union(*map(defined, TREES.values()))
    strays = []
    for path, tree in TREES.items():
        used = {part for parts in imported(tree) for part in parts} - COMPILED
        reached = {
            node.attr
            for node in nodes(tree, ast.Attribute)
            if ast.unparse(node.value) not in ("self", "cls", "super()")
        }
        used |= (reached & ours) - defined(tree)
        strays += [f"{path} uses {name}" for name in used if is_private(name)]
    assert not strays


def test_the_typed_and_the_lazy_names_agree():
    (typed,) = [node for node in TREES[TOP].body if isinstance(node, ast.If)]
    assert ast.unparse(typed.test) == "TYPE_CHECKING"
    homes = {alias.name: node.module for node in typed.body for alias in node.names}
    lazy = {name: f"shiftmatch.{home}" for name, home in shiftmatch._HOMES.items()}
    assert homes == lazy | dict.fromkeys(shiftmatch._MODULES, "shiftmatch")
    assert sorted(shiftmatch.__all__) == sorted(lazy)
    for name, home in lazy.items():
        assert getattr(shiftmatch, name) is getattr(import_module(home), name)
    # A type checker that saw it would accept any name.
    assert "__getattr__" not in [getattr(node, "name", "") for node in TREES[TOP].body]
