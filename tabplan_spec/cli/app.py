"""The list of commands, and the one place where a failure becomes a message and an exit status."""

import gc
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tabplan_spec.cli import agent_commands, mdp_commands, spec_commands
from tabplan_spec.core.problems import Problem, SpecError
from tabplan_spec.core.version import __version__
from tabplan_spec.report.terminal import printing
from tabplan_spec.report.terminal.encoding import SPELL_PLAINLY

COMMANDS: dict[str, Callable[..., None]] = {
    "new": spec_commands.new,
    "validate": spec_commands.validate,
    "run": agent_commands.run,
    "solve": mdp_commands.solve,
    "evaluate": mdp_commands.evaluate,
    "decide": agent_commands.decide,
    "trace": agent_commands.trace,
    "explain": spec_commands.explain,
    "graph": mdp_commands.graph,
    "convert": mdp_commands.convert,
    "report": agent_commands.report,
    "compile": spec_commands.compile,
    "schema": spec_commands.schema,
}
INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class Commands(TyperGroup):
    """Typer reads the parameters of only the command that is wanted."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            self.commands = {name: self.get_command(ctx, name) for name in COMMANDS}  # to suggest one
            return None
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(cmd_name)(COMMANDS[cmd_name])
        return typer.main.get_command(alone)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except SpecError as error:
            problems = error.problems
        except MemoryError:
            hint = "make the problem smaller, or lower the limits so that it is refused early"
            problems = [Problem(code="out-of-memory", message="the job ran out of memory", hint=hint)]
        except BrokenPipeError:
            raise
        except OSError as error:
            sys.stdout.flush()  # if it is the output that failed, this fails again, and `main` says so
            file = None if error.filename is None else str(error.filename)
            problems = [Problem(code="system-error", message=error.strerror or str(error), file=file)]
        except KeyboardInterrupt:
            typer.echo("Stopped.", err=True)
            raise typer.Exit(INTERRUPTED) from None
        if ctx.meta.get("json"):
            printing.print_json({"problems": printing.problems_as_data(problems)})
        else:
            printing.print_problems(problems)
        raise typer.Exit(1)


app = typer.Typer(
    cls=Commands,
    name="tabplan",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"tabplan {__version__}")
        raise typer.Exit


@app.callback()
def _tabplan(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Tabular planning and learning, driven by YAML or JSON specs. Start with `tabplan new`."""


def main() -> None:
    # Importing and compiling make a great many objects that last, and the collector would go over them again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if sys.stdout is None:  # it was closed, as by `>&-`
        sys.stdout = io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=SPELL_PLAINLY)
    try:
        try:
            app(prog_name="tabplan")
        finally:
            sys.stdout.flush()
            gc.freeze()  # or it would go over them all once more as Python exits
    except OSError as error:
        _give_up_output(error)


def _give_up_output(error: OSError) -> None:
    """Standard output cannot be written, whether by a command or by `--help`."""
    if not isinstance(error, BrokenPipeError):  # a reader such as `head` has had all that it wants
        message = f"the output could not be written: {error.strerror or error}"
        with suppress(OSError):
            printing.print_problems([Problem(code="system-error", message=message, hint="send it somewhere else")])
    for descriptor in (1, 2):  # or Python would try again as it exits, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    sys.exit(1)
