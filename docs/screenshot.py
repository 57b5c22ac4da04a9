"""Makes docs/images/report.png again: `python docs/screenshot.py`. It needs Chromium on the PATH."""

import io
import json
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import tabplan_spec as tp

ROOT = Path(__file__).parents[1]
STEP = 3_600
"""By now Dyna-Q+ has found the shortcut, and Dyna-Q has not."""
LEFT_OUT = "nav, dl, #chart-episode-steps, #learning .note, #learning figcaption, h2, .save, #chart-visits, #replay ~ *"

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    report = tp.run(tp.load(ROOT / "specs" / "shortcut-maze.yaml")).report(Path(folder, "report.html"))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1180, "height": 800})
    page.goto(report.as_uri())
    page.wait_for_selector("body[data-drawn]")
    page.add_style_tag(content=f"{LEFT_OUT} {{ display: none }} body {{ padding-bottom: 2rem }}")
    steps = json.loads(page.get_attribute(".controls", "data-steps"))
    page.locator(".controls input").fill(str(sum(step < STEP for step in steps)))
    page.locator(".controls input").blur()
    (ROOT / "docs" / "images").mkdir(exist_ok=True)
    picture = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(ROOT / "docs" / "images" / "report.png", optimize=True)
