"""The page in a real browser. It is skipped where there is none, but never in CI."""

import io
import os
import re
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import tabplan_spec as tp
from tabplan_spec.report.page import page_of
from tabplan_spec.report.page.html import Figure, Page, Section
from tabplan_spec.report.views.text_table import Column, TextTable, words
from tests.report.drawing import AWKWARD, awkward_table, maze

PHONE = {"width": 380, "height": 700, "has_touch": True, "is_mobile": True}
A4 = 700
"""Pixels between the margins."""


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def whole():
    return page_of(tp.run(maze(), workers=1))


@pytest.fixture(scope="module")
def replay(whole, tmp_path_factory):
    """A page with one chart, which is drawn much sooner than the whole."""
    [figure, _] = next(section.blocks for section in whole.sections if section.title == "Replay")
    page = replace(whole, sections=[Section("Replay", lambda: iter([figure]))])
    return page.write(tmp_path_factory.mktemp("replay") / "report.html")


@contextmanager
def opened(browser, file, width=1300, height=900, **device):
    """Whatever is done with the page, it must ask for nothing and complain of nothing."""
    page, heard = browser.new_page(viewport={"width": width, "height": height}, **device), []
    page.on("request", lambda request: heard.append(request.url))
    page.on("console", lambda message: heard.append(message.text))
    page.on("pageerror", lambda error: heard.append(str(error)))
    page.goto(file.as_uri())
    yield page
    page.close()
    assert heard == [file.as_uri()]


def drawn(page):
    page.wait_for_selector("body[data-drawn]")
    assert page.locator("figure .chart svg").count() == page.locator("figure").count() > 0


def marks(picture):
    """What is drawn. Pixels will not do for showing sameness: a partial repaint smooths edges a little differently."""
    described = "all => all.map(mark => ['d', 'transform', 'fill', 'stroke'].map(key => mark.getAttribute(key)).join())"
    return sorted(picture.locator("svg path").evaluate_all(described))


def test_the_slider_and_the_play_button_change_the_picture(browser, replay):
    with opened(browser, replay) as page:
        drawn(page)
        picture, slider, step = (page.locator(f"#chart-replay {part}") for part in (".chart", "input", "output"))
        expect(step).to_have_text("step 120")
        last, last_marks = picture.screenshot(), marks(picture)
        slider.fill("0")
        expect(step).to_have_text("step 0")
        assert picture.screenshot() != last and marks(picture) != last_marks
        slider.fill("117")
        page.get_by_role("button", name="Play").click()
        expect(step).to_have_text("step 120")
        expect(page.get_by_role("button", name="Play")).to_be_visible()
        assert marks(picture) == last_marks
        page.get_by_title("The world changes").click()
        expect(step).to_have_text("step 60")


def test_a_narrow_window_does_not_scroll_sideways_and_a_chart_can_be_saved(browser, whole, tmp_path):
    with opened(browser, whole.write(tmp_path / "report.html"), width=380) as page:
        drawn(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        with page.expect_download() as saved:
            page.locator("#chart-regret").get_by_role("button", name="PNG").click()
        assert saved.value.suggested_filename == "regret.png"
        assert saved.value.path().read_bytes().startswith(b"\x89PNG")


def test_names_stay_text(browser, tmp_path):
    with opened(browser, tp.run(awkward_table(), workers=1).report(tmp_path / "report.html")) as page:
        drawn(page)
        assert page.title() == AWKWARD[0]
        for name in ("cumulative-reward", "replay", "values", "graph"):
            assert set(AWKWARD) <= {
                text.strip("▸ \N{WORD JOINER}") for text in page.locator(f"#chart-{name} text").all_text_contents()
            }
        page.locator("#chart-graph text", has_text=AWKWARD[0]).first.hover()
        expect(page.locator("#vg-tooltip-element")).to_contain_text(AWKWARD[0])
        assert page.locator("#bold").count() == 0


def test_the_replay_fits_a_projector_and_keeps_the_keyboard(browser, replay):
    with opened(browser, replay, width=1280, height=720) as page:
        drawn(page)
        controls, picture = (page.locator(f"#chart-replay {part}").bounding_box() for part in (".controls", "svg"))
        assert picture["y"] + picture["height"] - controls["y"] <= 720
        step = page.locator("#chart-replay output")
        page.get_by_title("The world changes").click()
        page.keyboard.press("ArrowRight")
        expect(step).to_have_text("step 61")
        for name, then in (("Next frame", "step 62"), ("Previous frame", "step 61")):
            page.get_by_role("button", name=name).click()
            expect(step).to_have_text(then)
        page.locator("#chart-replay svg").click()
        page.keyboard.press("ArrowLeft")
        expect(step).to_have_text("step 60")
        page.keyboard.press("Space")
        expect(page.get_by_role("button", name="Pause")).to_be_visible()


def test_a_saved_replay_has_its_title_and_the_step_that_was_shown(browser, replay):
    with opened(browser, replay) as page:
        drawn(page)
        page.locator("#chart-replay input").fill("7")
        with page.expect_download() as saved:
            page.get_by_role("button", name="SVG").click()
        picture = saved.value.path().read_text(encoding="utf-8")
        assert ">step 7<" in picture and f">{page.locator('#chart-replay h3').inner_text()}<" in picture


def test_the_pointer_finds_a_tooltip_on_an_arrow_and_anywhere_in_a_line_chart(browser, whole, tmp_path):
    figures = [block for section in whole.sections for block in section.blocks if isinstance(block, Figure)]
    figures = [figure for figure in figures if figure.name in ("cumulative-reward", "grid-1")]
    two = replace(whole, sections=[Section("Two", lambda: iter(figures))])
    with opened(browser, two.write(tmp_path / "report.html")) as page:
        drawn(page)
        tooltip = page.locator("#vg-tooltip-element.visible")
        page.locator("#chart-grid-1 .mark-symbol.role-mark path").first.hover(force=True)
        expect(tooltip).to_have_text("row = 0, col = 0 value 0.9 right")
        page.locator("#chart-cumulative-reward svg").hover(position={"x": 150, "y": 90})
        expect(tooltip).to_have_text(re.compile(r"real steps: \d+\splain: .*\scurious: .*\soptimal policy: \d+"))


def beside_the_goal(page):
    """A corner of the first agent's cell, which no arrow covers."""
    cell = page.locator("#chart-replay .mark-rect.role-mark path").nth(1)
    cell.scroll_into_view_if_needed()
    box = cell.bounding_box()
    return box["x"] + 0.15 * box["width"], box["y"] + 0.15 * box["height"]


def test_a_tooltip_follows_the_frame_under_a_resting_pointer(browser, replay):
    with opened(browser, replay) as page:
        drawn(page)
        page.locator("#chart-replay input").focus()
        page.mouse.move(*beside_the_goal(page))
        expect(page.locator("#vg-tooltip-element")).to_contain_text(re.compile(r"about 1$"))
        page.keyboard.press("Home")
        expect(page.locator("#vg-tooltip-element")).to_contain_text(re.compile(r"about 0$"))


def test_a_tap_shows_the_figures_and_another_puts_them_away(browser, replay):
    with opened(browser, replay, **PHONE) as page:
        drawn(page)
        page.touchscreen.tap(*beside_the_goal(page))
        expect(tip := page.locator("#vg-tooltip-element")).to_contain_text("about")
        expect(tip).to_be_visible()
        page.locator("#chart-replay h3").tap()
        expect(tip).to_be_hidden()
        seen = "all => all.map(button => button.checkVisibility({opacityProperty: true}))"
        assert set(page.get_by_role("button").evaluate_all(seen)) == {True}


def test_a_wide_tooltip_stays_on_a_phones_screen(browser, tmp_path):
    page = page_of(tp.run(maze() | {"agents": {"an agent with a rather long name": "dyna-q"}}, workers=1))
    first = Section("Curve", lambda: iter(page.sections[0].blocks[:1]))
    with opened(browser, replace(page, sections=[first]).write(tmp_path / "report.html"), **PHONE) as phone:
        drawn(phone)
        phone.locator(".chart").tap()
        expect(tip := phone.locator("#vg-tooltip-element")).to_contain_text("rather long name")
        box = tip.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= PHONE["width"]


def test_on_a_phone_long_names_stay_within_their_chart_and_clear_of_the_figures(browser, tmp_path):
    agents = {f"the agent that is called {name}": "dyna-q" for name in "ab"}
    report = page_of(tp.run(maze() | {"agents": agents}, workers=1))
    [curve, *_], comparison = (each.blocks for each in report.sections if each.title in ("Learning", "Comparison"))
    report = replace(report, sections=[Section("Both", lambda: iter([curve, comparison[-1]]))])
    with opened(browser, report.write(tmp_path / "report.html"), **PHONE) as page:
        drawn(page)
        texts = page.locator(".role-legend-label text, #chart-differences .role-mark text").all()
        boxes = [text.bounding_box() for text in texts]
        assert len(boxes) == 4 and max(box["x"] + box["width"] for box in boxes) <= PHONE["width"] - 16


def test_on_a_phone_a_tree_scrolls_and_stays_legible(browser, tmp_path):
    spec = maze() | {"agents": {"ahead": {"preset": "heuristic-search", "act": {"depth": 5}}}}
    with opened(browser, tp.decide(spec).report(tmp_path / "report.html"), **PHONE) as page:
        drawn(page)
        sizes = "all => all.map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)"
        assert min(page.locator("#chart-tree text").evaluate_all(sizes)) >= 9
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@pytest.mark.parametrize(("color_scheme", "forced_colors"), [("dark", "none"), ("dark", "active"), ("light", "none")])
def test_a_forced_dark_theme_leaves_legends_readable(browser, replay, color_scheme, forced_colors):
    with opened(browser, replay, color_scheme=color_scheme, forced_colors=forced_colors) as page:
        page.context.new_cdp_session(page).send("Emulation.setAutoDarkModeOverride", {"enabled": True})
        drawn(page)
        label = page.locator("#chart-replay .role-legend-label text").first
        shades = np.asarray(Image.open(io.BytesIO(label.screenshot())).convert("L"))
        assert np.ptp(shades) > 150


@pytest.mark.parametrize("count", [7, 30])
def test_every_cell_of_a_printed_table_is_on_the_paper(browser, tmp_path, count):
    names = words("", ["a name with spaces", "agents.prioritized-sweeping.plan.steps=50"])
    table = TextTable(names, *(Column(f"regret {at}", ["11,215.25", "-3.50"]) for at in range(count)))
    file = Page("Wide", None, {}, [Section("Table", lambda: iter([table]))]).write(tmp_path / "report.html")
    with opened(browser, file, width=A4) as page:
        page.emulate_media(media="print")
        edges = """all => all.map(cell => {
            const range = document.createRange();
            range.selectNodeContents(cell);
            const lines = range.getClientRects();
            return [lines[0].right, lines.length, lines[0].height];
        })"""
        right, lines, height = np.array(page.locator("td.figure").evaluate_all(edges)).T
        assert (
            len(right) == 2 * count
            and right.max() <= page.locator(".table").evaluate("box => box.getBoundingClientRect().right") + 1
        )
        assert lines.max() == 1 and height.min() >= 9


def test_a_notebook_shows_pictures_at_their_full_height_and_names_stay_text(browser, tmp_path):
    (tmp_path / "notebook.html").write_text(tp.solve(awkward_table())._repr_html_(), encoding="utf-8")
    with opened(browser, tmp_path / "notebook.html", width=700) as page:
        frame = page.frame_locator("iframe")
        expect(frame.locator("h1")).to_have_text(AWKWARD[0])
        page.wait_for_function("frames[0].innerHeight == frames[0].document.body.offsetHeight")
        widths = frame.locator("figure img").evaluate_all("all => all.map(picture => picture.naturalWidth)")
        assert len(widths) == 2 and min(widths) > 200
        assert frame.locator("#bold").count() == 0
