"""The arguments and options that commands share, and the spec that they describe together."""

from collections.abc import Callable
from dataclasses import fields
from functools import update_wrapper
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, BadParameter, Option

import tabplan_spec as tp
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import did_you_mean

if TYPE_CHECKING:
    from tabplan_spec.spec.settings import Setting


def _note_json(context: typer.Context, wanted: bool) -> bool:
    context.meta["json"] = wanted  # so that a failure is printed as JSON too
    return wanted


SpecPath = Annotated[Path, Argument(metavar="SPEC", help="A YAML or JSON spec.", readable=False)]
Json = Annotated[bool, Option("--json", callback=_note_json, help="Print one JSON document.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Replace a parameter, or the value at a dotted path. Repeatable."),
]
Limit = Annotated[
    list[str] | None,
    Option("--limit", metavar="NAME=N", help="Raise or lower a limit on input, such as states. Repeatable."),
]
Agent = Annotated[
    str | None, Option("--agent", metavar="LABEL", help="One of the spec's agents; leave it out if there is only one.")
]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="Write the results into this folder.")]


def loads_spec(command: Callable[..., None]) -> Callable[..., None]:
    """The command's first parameter is a spec. In its place the user sees SPEC, `--set` and `--limit`."""

    def loading(path: SpecPath, *, settings: Set = None, limits: Limit = None, **others: Any) -> None:
        chosen = parsed_limits(limits)
        command(tp.load(path, settings=parsed_settings(settings, chosen), limits=chosen), **others)

    path, *shared, _ = signature(loading).parameters.values()
    _, *own = signature(command).parameters.values()
    loading.__signature__ = Signature([path, *own, *shared])  # type: ignore[attr-defined]
    return update_wrapper(loading, command, assigned=("__name__", "__doc__"))


def parsed_settings(options: list[str] | None, limits: Limits) -> list["Setting"]:
    from tabplan_spec.spec.reading import read_setting

    return [read_setting(*halves(option, "--set", "NAME=VALUE, such as n=5"), limits) for option in options or ()]


def parsed_limits(options: list[str] | None) -> Limits:
    names, chosen = [limit.name for limit in fields(Limits)], {}
    for option in options or ():
        written, amount = halves(option, "--limit", "NAME=N, such as states=5e7")
        name = written.replace("-", "_")
        if name not in names:
            hint = did_you_mean(name, names, f"the limits are {', '.join(names)}")
            raise BadParameter(f"there is no limit `{written}`; {hint}", param_hint="--limit")
        try:
            chosen[name] = int(float(amount.replace(",", "")))
        except (ValueError, OverflowError):
            raise BadParameter(f"`{amount}` is not a whole number", param_hint="--limit") from None
    return Limits(**chosen)


def halves(option: str, flag: str, form: str) -> tuple[str, str]:
    name, equals, value = option.partition("=")
    if not (equals and name.strip()):
        raise BadParameter(f"`{option}` is not of the form {form}", param_hint=flag)
    return name.strip(), value
