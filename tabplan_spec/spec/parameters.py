"""The values of `parameters`, each worked out after those that it uses."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tabplan_spec.core.problems import Place, Problem, SpecError, did_you_mean
from tabplan_spec.spec import expressions
from tabplan_spec.spec.fields import Scope, is_file
from tabplan_spec.spec.files import Files
from tabplan_spec.spec.mistakes import MOST_SHOWN, described, listed
from tabplan_spec.spec.scalars import as_text, resolved, texts_in, unspelt

_LABEL = re.compile(r"\d+([-,]\d+)+")  # a date, a band such as 18-25, or a cell such as 0,1


def evaluated(written: Mapping[str, Any], place: Place, files: Files) -> tuple[Scope, list[Problem]]:
    """The scope that the parameters make, and what is wrong with those that it lacks."""
    evaluator = _Evaluator(written, files)
    uses = {name: set(evaluator.uses(value, name)) for name, value in written.items()}
    problems: list[Problem] = []
    for name in _in_order(uses, place, problems):
        try:
            expressions.check_name(name, place / name)
            if uses[name] <= evaluator.values.keys():
                evaluator.values[name] = evaluator.value(written[name], name, place / name)
        except SpecError as error:
            problems += error.problems
    values = {name: evaluator.values[name] for name in written if name in evaluator.values}
    return Scope(values, files.limits, frozenset(written.keys() - values.keys())), problems


def words_in(sections: list[Any]) -> set[str]:
    """Every word of their texts. A parameter that is not among these is not read there."""
    return set(re.findall(r"[^\W\d]\w*", " ".join({text for _, text in texts_in(sections)})))


def unused(data: Mapping[str, Any], place: Place) -> Iterator[Problem]:
    """Warnings for parameters that nothing mentions: one meant to replace an included spec's may be misspelt."""
    names = data.get("parameters", {})
    sections = [data.get(key) for key in ("parameters", "mdp", "agents", "experiment", "solve")] if names else []
    words = words_in(sections)
    for name in [name for name in names if name not in words][:MOST_SHOWN]:
        hint = did_you_mean(name, names, "use it, or remove it")
        problem = (place / name).problem("unused-parameter", f"nothing uses the parameter `{name}`", hint, on_key=True)
        yield replace(problem, severity="warning")


def _in_order(uses: Mapping[str, set[str]], place: Place, problems: list[Problem]) -> list[str]:
    try:
        return list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        cycle = error.args[1][:-1]
        message = f"the parameters {listed(sorted(cycle), 'and')} are defined by each other"
        problems.append((place / min(cycle)).problem("circular", message, "give one of them a value"))
        return [name for name, used in uses.items() if not used]


class _Evaluator:
    def __init__(self, written: Mapping[str, Any], files: Files) -> None:
        self.names, self.files, self.limits = written.keys(), files, files.limits
        self.values: dict[str, Any] = {}
        self._size = 0
        self._names_used = cache(expressions.names_used)

    def uses(self, value: Any, owner: str) -> Iterator[str]:
        if isinstance(value, str):
            yield from (name for name in self._names_if_expression(value, owner) or () if name in self.names)
        elif isinstance(value, list | dict) and not is_file(value):
            for item in value.values() if isinstance(value, dict) else value:
                yield from self.uses(item, owner)

    def value(self, value: Any, owner: str, place: Place, inside: bool = False) -> Any:
        if is_file(value):
            return self._from_file(value, place)
        if isinstance(value, dict):
            return {_typed(key): self.value(item, owner, place / key, True) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item, owner, place / index, True) for index, item in enumerate(value)]
        if isinstance(value, str):
            # Digits are text only if they were quoted, as the rows of a map of zeros and ones are.
            is_text = (inside and value.isdigit()) or self._names_if_expression(value, owner) is None
            if is_text:
                return value
            return self._counted(expressions.evaluate(value, self.values, place, self.limits), place)
        if value is None or (isinstance(value, float) and not math.isfinite(value)):
            wanted = "a finite number, a boolean, text, a list or a mapping"
            raise place.error("bad-parameter", f"a parameter is {wanted}, but this is {described(value)}")
        return unspelt(value)

    def _from_file(self, written: Mapping[str, Any], place: Place) -> Any:
        sheet = None if written.get("sheet") is None else as_text(written["sheet"])
        if written.keys() <= {"file", "sheet"}:
            return self.files.columns(written["file"], sheet, place / "file")
        if written.get("as") != "matrix":
            message = "`as` and `normalise` are for a file that holds a matrix"
            raise place.error(
                "bad-parameter", message, "write `as: matrix`, or leave them out for a list from each column"
            )
        if not isinstance(normalise := written.get("normalise", False), bool):
            message = f"`normalise` is true or false, but this is {described(normalise)}"
            raise (place / "normalise").error("bad-parameter", message)
        return self.files.matrix(written["file"], sheet, normalise, place / "file")

    def _counted(self, value: Any, place: Place, depth: int = 0) -> Any:
        """Parameters built from each other multiply as aliases do, and meet the same limits."""
        if isinstance(value, list | dict):
            self._size += len(value)
            self.limits.check("values", self._size, place)
            self.limits.check("nesting", depth + 1, place)
            for item in value.values() if isinstance(value, dict) else value:
                self._counted(item, place, depth + 1)
        return value

    def _names_if_expression(self, text: str, owner: str) -> set[str] | None:
        """Text is an expression if it reads as one over the other parameters, or is plainly a misspelling of one."""
        names = None if _LABEL.fullmatch(text) else self._names_used(text)
        if names is None or owner in names:
            return None
        unknown = {name for name in names if name not in self.names}
        if not unknown:
            return names
        if not re.search(r"[*(+]| [-/] ", text):
            return None
        is_near = names != unknown or any(did_you_mean(name, self.names - {owner}) for name in unknown)
        return names if is_near else None


def _typed(key: str) -> Any:
    """Keys are read as text; an expression looks `3` up by the number."""
    value = resolved(key)
    return unspelt(value) if value is not None and as_text(value) == key else key
