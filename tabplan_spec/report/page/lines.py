"""What all line charts share, so that no line can hide another: one tooltip for them all, and widths that differ."""

import altair as alt
import numpy as np
import polars as pl

from tabplan_spec.report.page.style import MUTED, Chart, numeral, plot
from tabplan_spec.report.views.numbers import with_interval
from tabplan_spec.report.views.wording import OPTIMAL

LINE_WIDTH, DOT_SIZE = alt.Size("width:Q", scale=None), alt.Size("dot:Q", scale=None)


def crosshair(rows: pl.DataFrame, x: alt.X, name: str = "nearest") -> Chart:
    """A rule at the x nearest to the pointer, with a tooltip that lists every series there. It is the top layer.

    `rows` has a row for each point: `at`, that `place` in words, and the point's own `text`. Each panel of a figure
    needs a `name` of its own.
    """
    tip = pl.col("place").first() + "\n" + pl.col("text").str.join("\n")
    nearest = alt.selection_point(name, nearest=True, fields=["at"], on="pointerover", clear="pointerout", empty=False)
    opacity = alt.when(nearest).then(alt.value(0.6)).otherwise(alt.value(0))
    rules = plot(rows.group_by("at", maintain_order=True).agg(tooltip=tip)).mark_rule(color=MUTED)
    # With `nearest`, Vega-Lite looks for the field in the drawn rule and not in its row. Both have a `tooltip`.
    return rules.encode(x, tooltip="tooltip:N", opacity=opacity).add_params(nearest)


def estimate_texts(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows for `crosshair`, from `at`, `place`, `name` and `mean`, and perhaps `low`, `high` and `optimum`.

    The optimum comes last: once where all the series share it, and otherwise once for each.
    """
    texts, optima = [], []
    known = rows.drop_nulls("optimum") if "optimum" in rows.columns else rows.clear()
    is_shared = known.is_empty() or known.n_unique(["at", "optimum"]) == known.n_unique("at")
    for row in rows.iter_rows(named=True):
        has_width = row.get("low") != row.get("high")
        mean, interval = with_interval(row["mean"], row["low"], row["high"]) if has_width else ("", "")
        figures = f"{mean} (95%: {interval})".replace("-", "−") if interval else numeral(row["mean"], 6)
        texts.append((row["at"], row["place"], f"{row['name']}: {figures}"))
        if row.get("optimum") is not None:
            name = OPTIMAL if is_shared else f"{OPTIMAL} for {row['name']}"
            optima.append((row["at"], row["place"], f"{name}: {numeral(row['optimum'], 6)}"))
    schema = {"at": rows["at"].dtype, "place": pl.String(), "text": pl.String()}
    return pl.DataFrame([*texts, *dict.fromkeys(optima)], schema, orient="row")


def with_widths(rows: pl.DataFrame, y: str, *, usual: float = 2.2, tolerated: float = 0.0) -> pl.DataFrame:
    """With the columns for `LINE_WIDTH` and `DOT_SIZE`, for a series of each `name` over `at`.

    If more than the `tolerated` share of some series' points would be hidden, each series is narrower than those
    that come before it, over which it is drawn.
    """
    names, width = rows["name"].unique(maintain_order=True), pl.lit(usual)
    is_hidden = ~pl.struct("at", y).is_last_distinct()
    shares = rows.drop_nulls(y).with_columns(hidden=is_hidden).group_by("name").agg(pl.mean("hidden"))
    if (shares["hidden"] > tolerated).any():
        widths = np.linspace(min(3 * len(names) - 1, 9), 1.8, len(names)).round(1)
        width = pl.col("name").replace_strict(names, pl.Series(widths))
    return rows.with_columns(width=width, dot=(1.6 * width + 3.5).clip(7).round() ** 2)
