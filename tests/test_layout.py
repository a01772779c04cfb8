"""Rules of the package's shape that the import contract cannot state."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

import grimp

from tmjoa.store.code import PACKAGE


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("tmjoa", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for path in PACKAGE.rglob("*.py")
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert names
    assert [name for name, count in names.items() if count > 1] == []
