"""Where each agent has been: a map of how often it acted in each cell."""

from collections.abc import Sequence

import altair as alt
import numpy as np

from tabplan_spec.report.page.cells import (
    UNWRITTEN_MAP,
    Steps,
    heat_map,
    plot_on,
    side_by_side,
    terrain,
    terrain_layers,
)
from tabplan_spec.report.page.html import Figure
from tabplan_spec.report.page.style import WARM, Shading, safe
from tabplan_spec.report.views.replay import Recording
from tabplan_spec.report.views.wording import sentences


def visits_figure(names: Sequence[str], runs: Sequence[Recording], steps: Steps, columns: int) -> Figure:
    """Of runs on a map, as far as they have been recorded. The walls are those of the end."""
    visits = [run.visits() for run in runs]
    shading, panels = Shading("visits", 0, max(float(each.max()) for each in visits), WARM), {}
    for name, run, counts in zip(names, runs, visits, strict=True):
        plane, grid = run.planes[phase := run.frames[-1].phase], run.maps[phase]
        ground = terrain_layers(plot_on(plane, terrain(plane, grid, run.terminal[phase]), steps), steps)
        title = f"{safe(name)}, in {run.frames[-1].step:,} steps"
        panels[title] = alt.layer(*heat_map(plane, np.where(counts > 0, counts, np.nan), shading, steps), *ground)
    caption = sentences(
        "How often each agent acted in each cell, in its first run. It never acted in a blank one.",
        "" if runs[0].plane.is_exact else "Each square is the total of several cells.",
        "" if runs[0].maps[0] else UNWRITTEN_MAP,
    )
    return Figure("visits", "Where the agents have been", side_by_side(panels, columns), caption)
