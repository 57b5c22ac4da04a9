"""`tabplan evaluate`: what a policy is worth, beside the optimum."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tabplan_spec.cli import options, solving
from tabplan_spec.problems import did_you_mean

if TYPE_CHECKING:
    from tabplan_spec.spec import Spec

PolicyName = Annotated[
    str | None,
    typer.Option("--policy", metavar="FILE", help="In place of an agent: a CSV file, `random` or `optimal`."),
]


def command(
    path: options.SpecPath,
    swept: solving.Swept = None,
    label: options.Agent = None,
    policy: PolicyName = None,
    settings: options.Set = None,
    sweep: solving.Sweep = False,
    method: solving.MethodName = None,
    tolerance: solving.Tolerance = None,
    at_step: solving.AtStep = 0,
    rows: solving.Rows = 8,
    out: options.Out = None,
    limits: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """Find what a policy is worth, beside the optimum.

    Shows where it loses most and where it spends its time. --out writes both for every state, as evaluation.csv.
    """
    if label is not None and policy is not None:
        raise typer.BadParameter("give --agent or --policy, not both")
    spec = solving.with_sweep(options.load_spec(path, settings, limits), sweep, swept)
    name = policy or _label(spec, label)
    given = name if policy in (None, "random", "optimal") else Path(name)

    from tabplan_spec.cli.evaluation_view import print_evaluation, print_sweep
    from tabplan_spec.cli.printing import print_json, progress_bar
    from tabplan_spec.exact import evaluate

    summaries: list[dict[str, Any]] = []
    with solving.written_to(out, "evaluation", spec, sweep, at_step=at_step, policy=name) as folder:
        for point, at_point in solving.points(spec, sweep):
            with solving.at_point(point):
                solving.build(at_point, at_step)
                with progress_bar(f"Evaluating {solving.written_settings(point)}") as progress:
                    result = evaluate(
                        at_point, given, method=method, tolerance=tolerance, at_step=at_step, progress=progress
                    )
                summaries.append({"agent": name, "settings": point, **result.summary()})
            if folder is not None:
                folder.add(result, point)

    if as_json:
        print_json({"results": summaries} if sweep else summaries[0])
        return
    if sweep:
        print_sweep(spec, name, summaries)
    else:
        print_evaluation(result, name, rows)
    solving.print_written(folder)


def _label(spec: Spec, label: str | None) -> str:
    if label is None and len(spec.agents) == 1:
        return next(iter(spec.agents))
    if label in spec.agents or label in ("random", "optimal"):
        return str(label)
    listed = f"the agents are {', '.join(spec.agents)}" if spec.agents else "add one, or use --policy FILE"
    if label is None:
        raise (spec.place / "agents").error("no-agent", "say which agent to evaluate, with --agent LABEL", listed)
    hint = did_you_mean(label, spec.agents, listed)
    raise (spec.place / "agents").error("unknown-agent", f"there is no agent `{label}`", hint, on_key=True)
