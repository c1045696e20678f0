"""Write options.md from the jobs' settings: `python docs/reference.py`."""

from pathlib import Path

from covaria.cli.flags import flag_of, help_of
from covaria.workflows.registry import JOBS, job_named
from covaria.workflows.setting import Topic

OPENING = """# Options

This page is generated from the jobs' settings. In Python and in a [study file](studies.md),
`--out-samples` is written `out_samples`, and `--no-clean` is `clean` set to false. Each command
also takes `--json`, which prints the summary as JSON, and `--help`.
"""


def options_page():
    entries = {topic: {} for topic in Topic}
    for job in JOBS:
        kind = job_named(job)
        for name, setting in kind.settings().items():
            typed = f"{flag_of(name, setting)} {setting.kind.metavar}".strip()
            typed = name.upper() if name in kind.arguments else typed
            entries[setting.topic].setdefault((typed, help_of(setting)), []).append(job)
    lines = [OPENING]
    for topic, options in entries.items():
        lines += [f"## {topic}", "", "| Option | Meaning | Jobs |", "|---|---|---|"]
        for (typed, text), jobs in options.items():
            others = [job for job in JOBS if job not in jobs]
            which = ", ".join(jobs) if len(others) > 2 else f"all but {', '.join(others)}"
            cells = f"`{typed}`", text, which if others else "all"
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_name("options.md").write_text(options_page(), "utf-8")
