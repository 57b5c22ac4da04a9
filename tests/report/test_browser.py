"""The page in a real browser. It is skipped where there is none, but never in CI."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

import tabplan_spec as tp
from tests.report.drawing import AWKWARD, awkward_table, maze


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return tp.run(maze(), workers=1).report(tmp_path_factory.mktemp("report") / "report.html")


@contextmanager
def opened(browser, file, width=1300):
    """Whatever is done with the page, it must ask for nothing and complain of nothing."""
    page, heard = browser.new_page(viewport={"width": width, "height": 900}), []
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


def test_the_slider_and_the_play_button_change_the_picture(browser, report):
    with opened(browser, report) as page:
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


def test_a_narrow_window_does_not_scroll_sideways_and_a_chart_can_be_saved(browser, report):
    with opened(browser, report, width=380) as page:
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


def test_a_notebook_shows_a_solution_at_its_full_height(browser, tmp_path):
    (tmp_path / "notebook.html").write_text(tp.solve(awkward_table())._repr_html_(), encoding="utf-8")
    with opened(browser, tmp_path / "notebook.html", width=700) as page:
        drawn(page.frames[1])
        page.wait_for_function("frames[0].innerHeight == frames[0].document.body.offsetHeight")
