"""The docstring under each field of a spec type, which describes that key in the schema and in hints.

Pydantic can read these as it makes a class, but that takes a third of the time of importing the language, and most
commands never need them.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise


def field_docstrings(cls: type) -> dict[str, str]:
    """By the field's name. A field that a subclass declares again has the subclass's docstring, or none."""
    docstrings: dict[str, str] = {}
    for base in reversed(cls.__mro__):
        if base.__module__.partition(".")[0] not in ("builtins", "pydantic"):
            docstrings |= _of_classes_in(base.__module__).get(base.__name__, {})
    return docstrings


@cache
def _of_classes_in(module: str) -> dict[str, dict[str, str]]:
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {node.name: _of_class(node) for node in tree.body if isinstance(node, ast.ClassDef)}


def _of_class(definition: ast.ClassDef) -> dict[str, str]:
    docstrings = {}
    for statement, following in pairwise([*definition.body, None]):
        match statement, following:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docstrings[name] = " ".join(text.split())
            case ast.AnnAssign(ast.Name(name)), _:
                docstrings[name] = ""
    return docstrings
