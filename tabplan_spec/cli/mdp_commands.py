"""The commands that work on the whole MDP: `solve`, `evaluate`, `graph` and `convert`."""

import re
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, BadParameter, Option

import tabplan_spec as tp
from tabplan_spec.cli import options
from tabplan_spec.core.problems import Place, did_you_mean
from tabplan_spec.report.terminal import printing


def _known_method(method: str | None) -> str | None:
    if method is not None:
        from tabplan_spec.spec.jobs import Method

        if method not in (known := get_args(Method)):
            raise BadParameter(f"there is no `{method}`; {did_you_mean(method, known, ', '.join(known))}")
    return method


def _positive(tolerance: float | None) -> float | None:
    if tolerance is not None and not 0 < tolerance < float("inf"):
        raise BadParameter("it must be a number above 0, such as 1e-6")
    return tolerance


def _graph_files(paths: list[Path] | None) -> list[Path] | None:
    for path in paths or ():
        if path.suffix.lower() not in (".graphml", ".dot", ".gv"):
            raise BadParameter(f"`{path}` must end in .graphml, .dot or .gv")
    return paths


_METHODS = "auto, value-iteration, in-place, policy-iteration, modified-policy-iteration or linear-programming."
MethodName = Annotated[str | None, Option("--method", metavar="NAME", callback=_known_method, help=_METHODS)]
Tolerance = Annotated[
    float | None, Option(metavar="X", callback=_positive, help="The largest error allowed; 1e-6 by default.")
]
AtStep = Annotated[int, Option(metavar="N", min=0, help="Take the MDP as it is after N real steps of `changes`.")]
Rows = Annotated[int, Option(metavar="N", min=1, help="Show at most N rows of a table.")]
Sweep = Annotated[
    bool, Option("--sweep", help="Repeat for each point of `experiment.sweep`, or of the NAME=VALUES that follow.")
]
Swept = Annotated[
    list[str] | None,
    Argument(metavar="[NAME=VALUES]...", help="After --sweep: such as price=6,8,10 or capacity=10..20."),
]
ShowSweeps = Annotated[
    str | None, Option(metavar="K,...", help="Show the values after so many sweeps from zero, such as 1,2,10.")
]
State = Annotated[str | None, Option(metavar="NAME", help="Compare the actions in this state, not in the start.")]
Labels = Annotated[
    list[str] | None,
    Option("--agent", metavar="LABEL", help="One of the spec's agents; leave it out if there is only one. Repeatable."),
]
Policies = Annotated[
    list[str] | None, Option("--policy", metavar="FILE", help="A CSV file, `random` or `optimal`. Repeatable.")
]
Episodes = Annotated[
    int | None,
    Option(
        min=2, metavar="N", help="Episodes to simulate, if there is no exact value; by default, a few seconds' worth."
    ),
]
Files = Annotated[
    list[Path] | None,
    Option(
        "--out", metavar="FILE", callback=_graph_files, help="Write the graph to a .graphml or .dot file. Repeatable."
    ),
]


def _parsed_sweep(spec: "tp.Spec", sweep: bool, swept: list[str] | None) -> dict[str, list[Any]] | None:
    if swept and not sweep:
        raise BadParameter(f"`{swept[0]}` is not expected: write --set or --sweep before NAME=VALUE")
    return dict(_axis(text, spec) for text in swept or ()) if sweep else None


def _sweep_counts(text: str | None) -> list[int]:
    if text is None:
        return []
    if not re.fullmatch(r"[0-9]{1,15}(,[0-9]{1,15})*", re.sub(" *, *", ",", text.strip())):
        raise BadParameter("give whole numbers, such as 1,2,10", param_hint="--show-sweeps")
    from tabplan_spec.solvers.first_sweeps import checked_counts

    return checked_counts(map(int, text.split(",")))


def _axis(text: str, spec: "tp.Spec") -> tuple[str, list[Any]]:
    name, equals, values = (part.strip() for part in text.partition("="))
    if not equals:
        if name not in spec.experiment.sweep:
            raise BadParameter(f"give the values of `{name}`, as in {name}=1,2,3", param_hint="--sweep")
        return name, spec.experiment.sweep[name]
    if ends := re.fullmatch(r"(-?[0-9]{1,15})\.\.(-?[0-9]{1,15})", values):
        whole = range(int(ends[1]), int(ends[2]) + 1)
        spec.limits.check("sweep_points", len(whole), Place(), "sweep fewer values")
        return name, list(whole)
    listed = values if values.startswith("[") else f"[{values}]"
    return name, options.parsed_settings([f"{name}={listed}"], spec.limits)[0].value


@options.loads_spec
def solve(
    spec: "tp.Spec",
    swept: Swept = None,
    sweep: Sweep = False,
    method: MethodName = None,
    tolerance: Tolerance = None,
    at_step: AtStep = 0,
    state: State = None,
    show_sweeps: ShowSweeps = None,
    rows: Rows = 30,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Find the best policy, with a proved error bound.

    SPEC may also be a model file. --out writes report.html, policy.csv, values.csv and action_values.csv.
    """
    axes, counts = _parsed_sweep(spec, sweep, swept), _sweep_counts(show_sweeps)

    from tabplan_spec.api.sweeps import add_sweeps, solve_points
    from tabplan_spec.report.terminal.solutions import SweepView, print_solution
    from tabplan_spec.report.terminal.value_maps import print_sweeps

    view = SweepView(rows)
    found = solve_points(
        spec,
        axes,
        out=out,
        state=state,
        at_step=at_step,
        method=method,
        tolerance=tolerance,
        on_solution=view.add if sweep and not as_json else None,
        bars=printing.progress_bar,
    )
    printing.print_problems(found.warnings)
    sweeps = add_sweeps(found, spec, counts, method) if counts else None
    if as_json:
        printing.print_json(found.as_data())
        return
    if sweep:
        view.print(found.summaries)
    elif found.last:
        print_solution(found.last, state, rows)
    if sweeps:
        print_sweeps(sweeps, spec.phase(at_step), rows)
    if out:
        printing.print_solver_folder(out, found.files)


@options.loads_spec
def evaluate(
    spec: "tp.Spec",
    swept: Swept = None,
    labels: Labels = None,
    policies: Policies = None,
    sweep: Sweep = False,
    method: MethodName = None,
    tolerance: Tolerance = None,
    at_step: AtStep = 0,
    show_sweeps: ShowSweeps = None,
    rows: Annotated[int | None, Option(metavar="N", min=1, help="Show at most N rows of a table.")] = None,
    episodes: Episodes = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Find what a policy is worth beside the optimum, or rank several.

    Shows where it loses most and where it spends its time. --out writes both for every state, as evaluation.csv.
    An agent that learns or looks ahead, or an MDP that cannot be listed, is simulated instead, for an interval.
    """
    axes, counts = _parsed_sweep(spec, sweep, swept), _sweep_counts(show_sweeps)

    from tabplan_spec.api.sweeps import add_sweeps, evaluate_points
    from tabplan_spec.report.terminal.evaluations import print_policy_values
    from tabplan_spec.report.terminal.value_maps import print_sweeps

    found = evaluate_points(
        spec,
        axes,
        labels=labels or (),
        policies=policies or (),
        out=out,
        episodes=episodes,
        at_step=at_step,
        method=method,
        tolerance=tolerance,
        bars=printing.progress_bar,
    )
    sweeps = add_sweeps(found, spec, counts, method) if counts else None
    if as_json:
        printing.print_json(found.as_data())
        return
    print_policy_values(spec, found.summaries, None if found.is_sweep else found.last, rows)
    if sweeps:
        print_sweeps(sweeps, spec.phase(at_step), rows or 30)
    if out:
        printing.print_solver_folder(out, found.files)


@options.loads_spec
def graph(spec: "tp.Spec", at_step: AtStep = 0, out: Files = None, as_json: options.Json = False) -> None:
    """Describe the transition graph, or write it to a file.

    Shows what can be reached, the components, dead ends and free cycles. SPEC may also be a model file.
    """
    from tabplan_spec.api.mdp_files import describe_graph

    found = describe_graph(spec, at_step, out or (), printing.progress_bar)
    if as_json:
        printing.print_json(found)
    else:
        from tabplan_spec.report.terminal.graphs import print_graph

        print_graph(spec.title, found)


@options.loads_spec
def convert(
    spec: "tp.Spec",
    destination: Annotated[
        Path, Argument(metavar="FILE", help="Its extension is the format: .yaml .json .csv .mdp .pomdp .drn .npz")
    ],
    at_step: Annotated[int, Option(min=0, help="Write the MDP as it is after this many real steps.")] = 0,
    force: Annotated[bool, Option("--force", help="Replace files that exist.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write an MDP in another format.

    Reading the file back gives the same values. What the format cannot hold is encoded, or named in a note.
    SPEC may also be a model file.
    """
    from tabplan_spec.api.mdp_files import convert_spec

    converted = convert_spec(spec, destination, at_step, force, printing.progress_bar)
    if as_json:
        printing.print_json(converted)
    else:
        printing.print_converted(converted["files"], converted["notes"])
