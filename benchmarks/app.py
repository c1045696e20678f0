"""`python -m benchmarks.app TABLE LABEL` times the app in Chromium, from an event to its frame."""

import shutil
import statistics
import subprocess
import sys
from functools import partial

from playwright.sync_api import sync_playwright

IS_SETTLED = "!document.querySelector('body[aria-busy=true], [aria-busy=true]:not([hidden])')"
# From the page's own clock: the event's time, and that of the first frame in which all is shown.
TIMER = """() => {
  window.seconds = new Promise((done) => addEventListener("%s", ({ timeStamp }) => {
    const look = () => %s
      ? setTimeout(() => done((performance.now() - timeStamp) / 1000))
      : requestAnimationFrame(look);
    requestAnimationFrame(look);
  }, { once: true }));
}"""
REPEATS = 7


def timed(page, event, shown, deed):
    page.evaluate(TIMER % (event, shown))
    deed()
    return page.evaluate("window.seconds")


def settle(page, shown):
    page.wait_for_function(f"() => {IS_SETTLED} && document.querySelector({shown!r})")


def changes_of_role(page):
    """Until the side panel has the new answer, and the table its new roles."""
    page.click("nav [href='#study']")
    for _ in range(REPEATS):
        settle(page, "#brief p")
        menu = page.locator("#grid [data-role=measurement] select").first
        yield timed(page, "change", IS_SETTLED, partial(menu.select_option, "left out"))


def point(page, row):
    box, (x, y) = page.locator("#plot canvas").bounding_box(), page.evaluate(f"plot.placeOf({row})")
    page.mouse.move(box["x"] + x, box["y"] + y)


def choices_of_points(page):
    for row in range(REPEATS):
        point(page, row)
        page.evaluate("document.getElementById('row').replaceChildren()")
        page.mouse.down()
        yield timed(page, "pointerup", "document.querySelector('#row h2')", page.mouse.up)
        settle(page, "#profile svg")


def drags(page, canvas):
    """Each chooses the rows in half of the plot."""
    for _ in range(REPEATS):
        page.click("#choose-none", force=True)
        box = page.locator(canvas).first.bounding_box()
        page.mouse.move(box["x"] + 1, box["y"] + 1)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"])
        yield timed(page, "pointerup", "Plot.scene.chosen.size", page.mouse.up)


def zooms(page):
    for _ in range(REPEATS):
        yield timed(page, "wheel", "plot.isZoomed", lambda: page.mouse.wheel(0, -100))


def main(table, label):
    command = [sys.executable, "-m", "covaria", "app", "--no-browser"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app,
        sync_playwright() as playwright,
    ):
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(app.stdout.readline().split()[-1])
            settle(page, "#welcome")
            page.set_input_files("#pick-files", table)
            page.click(f"#which-label [value='{label}']")
            times = {"change of role": ([*changes_of_role(page)], 0.5)}
            page.click("nav [href='#explore']")
            settle(page, "#legend button")
            times["choosing a point"] = [*choices_of_points(page)], 0.1
            times["zooming"] = [*zooms(page)], 0.1
            times["dragging"] = [*drags(page, "#plot canvas")], 0.1
            page.click("#as-pairs")
            page.wait_for_function("() => plots[1].box")
            times["dragging in pairs"] = [*drags(page, "#pairs canvas")], 0.1
        finally:
            app.terminate()
    for name, (seconds, most) in times.items():
        median = statistics.median(seconds)
        print(f"{name:<20}{median:.3f} s, at worst {max(seconds):.3f} s; the aim is {most} s")
    sys.exit(any(statistics.median(seconds) > most for seconds, most in times.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
