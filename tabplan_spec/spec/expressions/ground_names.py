"""Lets a formula over an RDDL model use names that are no identifiers: `running(c1)`, `robot-at(x,y)` and `@dry`."""

import ast
import re
from collections.abc import Iterable
from dataclasses import replace

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place
from tabplan_spec.spec.expressions.syntax import Syntax, parse

GROUND_NAME = re.compile(r"(@?[\w-]+)(\([^()]*\))?")
"""A fluent and its objects, or an enumerated value."""


def parse_with(names: Iterable[str], text: str, place: Place, limits: Limits) -> Syntax:
    """Each such name is parsed as an identifier of the same length, so that every span still fits the text."""
    heads = {found[1] for name in names if not name.isidentifier() and (found := GROUND_NAME.fullmatch(name))}
    if not heads:
        return parse(text, place, limits)
    choices = "|".join(map(re.escape, sorted(heads, key=len, reverse=True)))
    pattern = rf"""'[^']*'|"[^"]*"|(?<![\w@])({choices})(?!\w)(?:\([^()]*\))?"""
    masked = re.sub(pattern, lambda found: "_" * len(found[0]) if found[1] else found[0], text)
    syntax = parse(masked, place, limits)
    for node in ast.walk(syntax.tree):
        if isinstance(node, ast.Name):
            node.id = replace(syntax.origin(node), text=text).quote.replace(" ", "")
    return replace(syntax, text=text)
