"""The label that the user has chosen stays with the study, also in a job that does not use it."""

from dataclasses import replace

from covaria.workflows.study import Study

# The label that the app makes, for groups that no column of the files holds, and its file.
NEW_LABEL, FOUND_GROUPS = "given group", "found-groups.csv"


def label_of(study: Study) -> str | None:
    label: str | None = study.settings.get("label") or study.settings.get("unused_label")
    return label


def has_found_groups(study: Study) -> bool:
    return label_of(study) == NEW_LABEL and any(each.name == FOUND_GROUPS for each in study.inputs)


def is_refining(study: Study) -> bool:
    """Whether finding groups starts from the label."""
    return study.kind.finds_classes and study.label is not None


def with_label(study: Study, label: str | None, refines: bool) -> Study:
    """With this label either in use or kept aside, as the job needs."""
    study, job = study.set(label=label, unused_label=None), study.kind
    is_used = study.takes("label") and (refines or not job.finds_classes)
    if label == NEW_LABEL and not has_found_groups(study):
        # Only edits make this label. A job that can do without it would fit their rows alone.
        is_made = any(edit.label == label for edit in study.edits)
        is_used &= is_made and ("label" in job.needs or job.finds_classes)
    if any(each.name == FOUND_GROUPS for each in study.inputs):
        part = "labels" if label == NEW_LABEL else ""
        inputs = (replace(e, part=part) if e.name == FOUND_GROUPS else e for e in study.inputs)
        study = replace(study.set(circular=bool(part)), inputs=(*inputs,))
    if not is_used:
        study = study.set(label=None, unused_label=label)
    # Given groups stay as they are, until the user accepts the proposals.
    return study.set(groups=None, keep=True) if is_refining(study) else study.set(keep=None)
