"""`python -m benchmarks.app TABLE LABEL` times the app in Chromium, from click to new page."""

import shutil
import statistics
import subprocess
import sys
import time

from playwright.sync_api import sync_playwright

MOST_SECONDS = 2  # for a change of columns


def seconds_for(page, deed, shown="h1:not(#old)"):
    page.evaluate("document.querySelector('h1').id = 'old'")
    start = time.perf_counter()
    deed()
    page.wait_for_function("shown => document.querySelector(shown)?.checkVisibility()", arg=shown)
    return time.perf_counter() - start


def changes_of_columns(page, table, label):
    """Prints the other steps on its way."""
    steps = {
        "drop the file": [lambda: page.set_input_files("#pick-table", table)],
        "first answer": [lambda: page.select_option("#set-label", label)],
        "first picture": [lambda: page.click("#to-explore"), "#plot svg"],
        "leave a row out": [
            lambda: (page.select_option("#rows", index=0), page.click("#leave-out"))
        ],
        "back to the answer": [lambda: page.click("#to-answer"), "[data-view=answer]"],
    }
    for name, step in steps.items():
        print(f"{name:<22}{seconds_for(page, *step):.2f} s")
    used = page.locator("#column-list :checked").first
    return [seconds_for(page, used.click) for _ in range(5)]


def main(table, label):
    command = [sys.executable, "-m", "covaria", "app", "--no-browser"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app,
        sync_playwright() as playwright,
    ):
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(app.stdout.readline().split()[-1])
            page.wait_for_selector("h1")
            times = changes_of_columns(page, table, label)
        finally:
            app.terminate()
    print(f"{'change of columns':<22}{statistics.median(times):.2f} s, at worst {max(times):.2f} s")
    sys.exit(max(times) > MOST_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
