"""The commands that help to write and prepare a spec: `new`, `validate`, `explain`, `compile` and `schema`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import tabplan_spec as tp
from tabplan_spec.cli import options
from tabplan_spec.core.problems import Problem
from tabplan_spec.report.terminal import printing, specs


def new(
    name: Annotated[str | None, Argument(metavar="EXAMPLE", help="Leave it out to see the list.")] = None,
    destination: Annotated[Path | None, Argument(metavar="PATH", help="A new file, or a folder.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the examples, or copy one to start from.

    The schema is written beside the copy, so that editors complete and check it, offline too.
    """
    from tabplan_spec.spec import gallery

    if name is None:
        titles = {example: gallery.title(path) for example, path in gallery.examples().items()}
        if as_json:
            printing.print_json({"examples": [{"name": example, "title": title} for example, title in titles.items()]})
        else:
            specs.print_examples(titles)
        return
    spec, *beside = gallery.copy(name, destination)
    if as_json:
        printing.print_json({"spec": str(spec), "files": [str(path) for path in (spec, *beside)]})
    else:
        specs.print_copied(spec, beside)


def validate(
    files: Annotated[list[Path], Argument(metavar="FILE", help="Specs or model files.", readable=False)],
    quick: Annotated[bool, Option("--quick", help="Stop before building the MDP.")] = False,
    settings: options.Set = None,
    limits: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """Check specs, and report every problem.

    Each comes with its place and its fix. The MDP is built at every point of a sweep, and sampled where it is too
    large to build.
    """
    chosen = options.parsed_limits(limits)
    changes = options.parsed_settings(settings, chosen)
    everything: list[Problem] = []
    for file in files:
        with printing.progress_bar(f"Checking {file}") as progress:
            problems = tp.validate(file, settings=changes, limits=chosen, quick=quick, progress=progress)
        everything += problems
        if not as_json:
            specs.print_verdict(file, problems)
    is_valid = all(problem.severity != "error" for problem in everything)
    if as_json:
        printing.print_json({"valid": is_valid, "problems": printing.problems_as_data(everything)})
    raise typer.Exit(0 if is_valid else 1)


@options.loads_spec
def explain(spec: "tp.Spec", label: options.Agent = None, as_json: options.Json = False) -> None:
    """Print agents as textbook pseudocode. Presets are expanded, and the numbers are the agent's own."""
    from tabplan_spec.interpreter import pseudocode
    from tabplan_spec.report.terminal import explanations

    explained = pseudocode.explain(spec, label)
    if as_json:
        printing.print_json(explanations.as_data(spec, explained))
    else:
        explanations.print_pseudocode(spec, explained)


def compile(
    files: Annotated[list[Path], Argument(metavar="SPEC...", help="Specs or model files.", readable=False)],
    settings: options.Set = None,
    limits: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """Compile now, so that later commands start at once.

    Fills the cache of machine code with all that these specs need, as for an image or before a lesson.
    """
    chosen = options.parsed_limits(limits)
    changes = options.parsed_settings(settings, chosen)
    loaded = {file: tp.load(file, settings=changes, limits=chosen) for file in files}
    notes: list[str] = []
    for file, spec in loaded.items():
        with printing.progress_bar(f"Compiling {file}") as progress:
            compiled = tp.compile(spec, progress=progress)
        notes += [f"{file}: {note}" for note in compiled.notes]
    if as_json:
        printing.print_json({"cache": str(compiled.cache), "notes": notes})
    else:
        printing.print_compiled(compiled.cache, notes)


def schema(as_json: options.Json = False) -> None:
    """Print the JSON Schema of specs, for editors."""
    from tabplan_spec.spec.top_level import schema_text

    typer.echo(schema_text(), nl=False)
