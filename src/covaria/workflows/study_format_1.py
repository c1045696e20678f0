"""Migrate study files of version 1, which held the app's choices as JSON."""

from typing import Any

from covaria.workflows.registry import job_named

NEW_LABEL, FOUND_GROUPS = "given group", "found-groups.csv"


def migrated(old: dict[str, Any]) -> dict[str, Any]:
    job, settings, sources = old["job"], {**old["settings"]}, old["sources"]
    label, names = settings.get("label"), [(each["name"], each["role"]) for each in sources]
    if has_found_groups := label == NEW_LABEL and (FOUND_GROUPS, "labels") in names:
        settings["circular"] = True
    is_made = job != "pca" and any(edit["label"] == NEW_LABEL for edit in old["edits"])
    is_idle = label == NEW_LABEL and not (has_found_groups or is_made)
    if label and (is_idle or job == "line" or (job == "group" and not old["refines"])):
        settings["unused_label"] = settings.pop("label")
    elif label and job == "group":
        settings.pop("groups", None)
    files = [
        {"path": f"files/{each['name']}", "part": each["role"]}
        | ({"part": ""} if each["name"] == FOUND_GROUPS and not has_found_groups else {})
        | ({"sheet": each["sheet"]} if each["sheet"] else {})
        for each in sources
    ]
    # The spectra of several folders had the place of the folder that they were copied to.
    places = {
        f"{role}-files": " + ".join(sorted({name for name, part in names if part == role}))
        for role in ("table", "unknown")
    }
    edits = [
        {"file": places.get(each["place"], each["place"])}
        | {"lines": [f"{each['line']} ({each['id']})"]}
        | ({"label": each["label"], "class": each["group"]} if each["label"] else {})
        for each in old["edits"]
    ]
    own = job_named(job).settings()
    return {
        "job": job,
        "files": files,
        "settings": {name: value for name, value in settings.items() if name in own},
        "other_jobs": {name: value for name, value in settings.items() if name not in own},
        "edits": edits,
    }
