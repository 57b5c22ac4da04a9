"""What a domain and an instance declare: types and their objects, fluents, and the values that the instance gives."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from tabplan_spec.core.problems import Place, SpecError, did_you_mean
from tabplan_spec.mdp.rules.rddl_reader.parsing import Block, Entry, Term
from tabplan_spec.mdp.tables.names import written
from tabplan_spec.spec.expressions.tree import Origin

NUMBERS = {"bool": bool, "int": int, "real": float}
Objects = tuple[int, ...]
"""The arguments of a ground fluent. An object, or an enumerated value, is its position in its type."""


@dataclass(eq=False)
class Fluent:
    name: str
    role: str
    """`non-fluent`, `state-fluent`, `action-fluent`, `interm-fluent` or `derived-fluent`."""
    type: str
    parameters: Sequence[str]
    origin: Origin
    default: float | None = None
    given: dict[Objects, float] = field(default_factory=dict)
    """The values that the instance gives: of a non-fluent, or of a state fluent at the start."""
    variables: Sequence[str] = ()
    cpf: Term | None = None
    """Its conditional probability function, over `variables`: its value or, for a state fluent, its next value."""

    @property
    def object_type(self) -> str | None:
        """None for a number or a truth."""
        return None if self.type in NUMBERS else self.type


Ground = tuple[Fluent, Objects]


class Declarations:
    def __init__(self, blocks: Sequence[Block], place: Place) -> None:
        """`place` is that of the spec's `mdp`."""
        self.domain = _only(blocks, "domain", place / "path", "`path` is the domain's file, `instance` the instance's")
        hint = "name its file with `instance:` under `mdp`, or pass --set mdp.instance=FILE"
        self.instance = _only(blocks, "instance", place / "path", hint)
        givers = [*self._non_fluents(blocks), self.instance]
        self.types: dict[str, dict[str, int]] = {}
        self._read_types([entry for block in givers for entry in block.listed("objects")])
        self.fluents: dict[str, Fluent] = {}
        for entry in self.domain.required("pvariables").value:
            self._declare(*entry)
        for entry in self.domain.required("cpfs").value[1]:
            self._define(*entry)
        for fluent in self.fluents.values():
            if fluent.cpf is None and fluent.role not in ("non-fluent", "action-fluent"):
                raise fluent.origin.error("missing-key", f"`cpfs` does not say how `{fluent.name}` gets its value")
        for block in givers:
            self._give(block.listed("init_non_fluent"), "non-fluent")
        self._give(self.instance.listed("init_state"), "state-fluent")

    def fluent(self, name: str, arguments: int, origin: Origin) -> Fluent:
        if (fluent := self.fluents.get(name)) is None:
            hint = did_you_mean(name, self.fluents, "declare it under `pvariables`")
            raise origin.error("unknown-name", f"there is no fluent `{name}`", hint)
        if arguments != len(fluent.parameters):
            declared = f"{name}({', '.join(fluent.parameters)})" if fluent.parameters else name
            raise origin.error("wrong-type", f"`{name}` has the wrong number of arguments", f"it is `{declared}`")
        return fluent

    def objects(self, kind: str, origin: Origin) -> dict[str, int]:
        if kind not in self.types:
            hint = did_you_mean(kind, self.types, "declare it under `types`")
            raise origin.error("unknown-name", f"there is no type of objects called `{kind}`", hint)
        return self.types[kind]

    def position(self, name: Any, kind: str, origin: Origin) -> int:
        """As in pyRDDLGym, an object may be written with or without an `@`."""
        objects, bare = self.objects(kind, origin), written(name).removeprefix("@")
        if (found := objects.get(bare, objects.get(f"@{bare}"))) is None:
            hint = did_you_mean(written(name), objects)
            raise origin.error("unknown-name", f"`{written(name)}` is not of the type `{kind}`", hint)
        return found

    def groundings(self, role: str) -> Iterator[Ground]:
        for fluent in self.fluents.values():
            if fluent.role == role:
                for objects in itertools.product(*(self.types[kind].values() for kind in fluent.parameters)):
                    yield fluent, objects

    def count(self, kinds: Iterable[str]) -> float:
        return math.prod(float(len(self.types[kind])) for kind in kinds)

    def name(self, fluent: Fluent, objects: Objects) -> str:
        names = [self.labels[kind][each] for kind, each in zip(fluent.parameters, objects, strict=True)]
        return f"{fluent.name}({','.join(names)})" if names else fluent.name

    def value(self, fluent: Fluent, objects: Objects) -> float:
        if (value := fluent.given.get(objects, fluent.default)) is None:
            message = f"`{self.name(fluent, objects)}` has no value"
            raise fluent.origin.error("missing-key", message, "give the fluent a `default`")
        return value

    def _non_fluents(self, blocks: Sequence[Block]) -> list[Block]:
        known = {block.name: block for block in blocks if block.kind == "non-fluents"}
        if (wanted := self.instance.sections.get("non_fluents")) is None:
            needs_block = known and "init_non_fluent" not in self.instance.sections
            return [_only(blocks, "non-fluents", self.instance.origin.place, "")] if needs_block else []
        if wanted.value not in known:
            hint = did_you_mean(wanted.value, known, "put that block in the instance's file")
            raise wanted.origin.error("unknown-name", f"there is no block of non-fluents `{wanted.value}`", hint)
        return [known[wanted.value]]

    def _read_types(self, objects: list[Entry]) -> None:
        enumerated = []
        for entry in self.domain.listed("types"):
            name, values = entry.value
            if name in self.types:
                raise _twice(name, entry.origin)
            self.types[name] = {}
            enumerated += [] if values == "object" else [entry]
        for (kind, names), origin in [*enumerated, *objects]:
            known = self.objects(kind, origin)
            for name in names:
                if name in known:
                    raise _twice(name, origin)
                known[name] = len(known)
        self.labels = {kind: list(names) for kind, names in self.types.items()}

    def _declare(self, declared: Any, origin: Origin) -> None:
        fluent = Fluent(declared.name, declared.fluent_type, declared.range, declared.param_types or (), origin)
        if fluent.name in self.fluents:
            raise _twice(fluent.name, origin)
        if fluent.role == "observ-fluent":
            message = f"`{fluent.name}` is an observation, so the state is hidden: this is a POMDP"
            raise origin.error("hidden-state", message, "tabplan's agents see the whole state; use the MDP version")
        if fluent.type == "real" and fluent.role in ("state-fluent", "action-fluent"):
            message = f"`{fluent.name}` is real-valued, and tabplan's states and actions are discrete"
            raise origin.error("real-valued", message, "make it an `int` that counts small units, or enumerate it")
        for kind in fluent.parameters:
            self.objects(kind, origin)
        if fluent.type not in NUMBERS and not self.objects(fluent.type, origin):
            raise origin.error("missing-key", f"`{fluent.name}` can have no value: `{fluent.type}` has no objects")
        if declared.default is not None:
            fluent.default = self._constant(declared.default, fluent, origin)
        self.fluents[fluent.name] = fluent

    def _define(self, cpf: Any, origin: Origin) -> None:
        name, variables = cpf.pvar[1][0], cpf.pvar[1][1] or ()
        fluent = self.fluent(name.removesuffix("'"), len(variables), origin)
        if fluent.role in ("non-fluent", "action-fluent"):
            raise origin.error("wrong-type", f"`{fluent.name}` is declared as {fluent.role}, so it can have no cpf")
        if name.endswith("'") != (fluent.role == "state-fluent"):
            raise origin.error("wrong-type", "the cpf of a state fluent, and of no other, has a `'` after its name")
        if fluent.cpf or len(set(variables)) < len(variables):
            raise _twice(name if fluent.cpf else max(variables, key=variables.count), origin)
        fluent.variables = variables
        fluent.cpf = cpf.expr if isinstance(cpf.expr, Term) else Term(cpf.expr[0], cpf.expr[1], origin)

    def _give(self, entries: list[Entry], role: str) -> None:
        for ((name, names), written_value), origin in entries:
            fluent = self.fluent(name, len(names or ()), origin)
            if fluent.role != role:
                raise origin.error("wrong-type", f"`{name}` is declared as {fluent.role}, and not as {role}")
            typed = zip(names or (), fluent.parameters, strict=True)
            objects = tuple(self.position(each, kind, origin) for each, kind in typed)
            value = self._constant(written_value, fluent, origin)
            if fluent.given.setdefault(objects, value) != value:
                raise origin.error("duplicate-key", f"`{self.name(fluent, objects)}` is given two values", "keep one")

    def _constant(self, value: Any, fluent: Fluent, origin: Origin) -> float:
        if fluent.type not in NUMBERS:
            return self.position(value, fluent.type, origin)
        value = {"pos-inf": math.inf, "neg-inf": -math.inf}.get(value, value)
        is_number = not isinstance(value, str) and (abs(value) < 2**62 or fluent.type == "real")
        if not is_number or NUMBERS[fluent.type](value) != value:
            raise origin.error("wrong-type", f"`{fluent.name}` is {fluent.type}, so it cannot be {written(value)}")
        constant: float = NUMBERS[fluent.type](value)
        return constant


def _only(blocks: Sequence[Block], kind: str, place: Place, hint: str) -> Block:
    found = [block for block in blocks if block.kind == kind]
    if not found:
        raise place.error("missing-key", f"there is no `{kind}` block", hint)
    if len(found) > 1:
        raise found[1].origin.error("duplicate-key", f"this is a second `{kind}` block", "keep one in each file")
    return found[0]


def _twice(name: str, origin: Origin) -> SpecError:
    return origin.error("duplicate-key", f"`{name}` is declared twice", "remove one, or rename it")
