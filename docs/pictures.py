"""Draw the manual's pictures: `python -m docs.pictures`. The app's needs Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib import pyplot
from PIL import Image
from playwright.sync_api import sync_playwright

import covaria
from benchmarks.app import settle
from examples.wine import write_wines

DOCS = Path(__file__).parent
MAPS = {
    "Stretch": [[1.2, 0.5], [0.2, 1.2]],
    "Shear": [[1, 1], [0, 1]],
    "Rotation": [[0, -1], [1, 0]],
}


def draw_maps():
    figure, axes = pyplot.subplots(1, 3, figsize=(13, 3), layout="constrained")
    for ax, (title, matrix) in zip(axes, MAPS.items(), strict=True):
        covaria.plot.linear_map(matrix, ax=ax).set_title(title)
    figure.savefig(DOCS / "maps.png", dpi=80)


def draw_wines(folder):
    write_wines(table := folder / "wine.csv")
    covaria.classify(table, label="cultivar", plot="flavanoids,proline", figures=folder)
    for name, ending in {"scores": "scores", "pair": "flavanoids-proline"}.items():
        picture = Image.open(min(folder.glob(f"figure-*-{ending}.png")))
        picture.reduce(2).convert("RGB").quantize().save(DOCS / f"{name}.png")


def photograph_app():
    command = [sys.executable, "-m", "covaria", "app", "--no-browser"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app,
        sync_playwright() as playwright,
    ):
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.set_default_timeout(120_000)
            page.goto(app.stdout.readline().split()[-1])
            page.get_by_role("button", name="Try a simulated example").click()
            page.click("nav [href='#explore']")
            settle(page, "#legend button")
            page.get_by_role("option", name="A15").click()
            settle(page, "#profile svg")
            page.screenshot(path=DOCS / "app.png")
        finally:
            app.terminate()


if __name__ == "__main__":
    draw_maps()
    with tempfile.TemporaryDirectory() as scratch:
        draw_wines(Path(scratch))
    photograph_app()
