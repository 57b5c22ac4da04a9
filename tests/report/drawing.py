"""Specs to draw, and ways to read back what a chart really shows."""

import base64
import gzip
import html.parser
import re

import polars as pl
import vl_convert

AWKWARD = ["</script><b id=bold>", "a\\'\"b, [c].d", "constructor", "__proto__"]
"""Names that mean something to HTML, to CSV, to Vega's expressions and field paths, or to JavaScript's objects."""


def maze(steps=120, **experiment):
    """The way round the wall opens on the right after 60 steps."""
    before, after = "..G\n.##\nS..", "..G\n.#.\nS.."
    return {
        "tabplan": 1,
        "mdp": {"kind": "grid", "discount": 0.9, "map": before, "changes": [{"at_step": 60, "map": after}]},
        "agents": {"plain": "dyna-q", "curious": "dyna-q+"},
        "experiment": {"runs": 3, "steps": steps, **experiment},
    }


def awkward_table():
    rows = [
        {"from": name, "action": action, "to": AWKWARD[(index + step) % len(AWKWARD)], "reward": index * step}
        for index, name in enumerate(AWKWARD)
        for step, action in enumerate(AWKWARD[:2], 1)
    ]
    return {
        "tabplan": 1,
        "title": AWKWARD[0],
        "description": AWKWARD[0],
        "mdp": {"kind": "table", "discount": 0.5, "start": AWKWARD[0], "transitions": rows},
        "agents": dict.fromkeys(AWKWARD, "dyna-q"),
        "experiment": {"runs": 2, "steps": 20},
    }


def marks(chart, kind, frame=None):
    """The items of one kind that Vega draws for the data, leaving out axes and legends. The spec is validated too."""
    spec = _with_tooltips_described(chart.to_dict())
    spec["config"]["aria"] = True
    if frame is not None:
        spec["params"] = [{"name": "frame", "value": frame}]
    return list(_items(vl_convert.vegalite_to_scenegraph(spec)["scenegraph"], kind))


def _with_tooltips_described(spec):
    """A stored scene has no tooltips, but it keeps each item's description."""
    if "mark" in spec:
        tooltip = spec["encoding"].get("tooltip")
        spec["mark"]["aria"] = isinstance(tooltip, dict)
        spec["encoding"] |= {"description": tooltip} if isinstance(tooltip, dict) else {}
    for key in ("layer", "concat", "vconcat"):
        for inner in spec.get(key, ()):
            _with_tooltips_described(inner)
    return spec


def rows_of(chart, having="mean"):
    """The data behind a chart: of its tables, the widest with this column."""
    tables = [pl.read_csv(text.encode()) for text in chart.to_dict()["datasets"].values()]
    return max((table for table in tables if having in table.columns), key=lambda table: table.width)


def _items(mark, kind):
    if mark["marktype"] == kind and mark["role"] == "mark":
        yield from mark["items"]
    for item in mark["items"]:
        for inner in item.get("items", ()):
            yield from _items(inner, kind)


def texts(chart, frame=None):
    return [item["text"] for item in marks(chart, "text", frame)]


def unpacked(output):
    """The page inside a notebook's output."""
    return gzip.decompress(base64.b64decode(re.findall(r'atob\("(.*?)"\)', html.unescape(output))[0])).decode()


def saved_words(chart):
    """The texts in its SVG."""
    return [html.unescape(text) for text in re.findall(r">([^<]+)</t", vl_convert.vegalite_to_svg(chart.to_dict()))]


def tooltips(chart):
    """Those of a line chart, from left to right."""
    return [item["description"] for item in marks(chart, "rule") if "description" in item]


def words_of(page):
    """What a reader sees of a page before any script has run."""

    class Reader(html.parser.HTMLParser):
        def handle_data(self, data):
            if self.cdata_elem is None and data.strip():
                found.append(data.strip())

    found = []
    Reader().feed(page.read_text(encoding="utf-8"))
    return found
