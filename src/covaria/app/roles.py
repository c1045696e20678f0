"""The role of each column. All but two roles are the job's settings that name columns."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from covaria.app.controls import controls
from covaria.app.labels import label_of
from covaria.app.parts import sorted_by
from covaria.app.work import Work
from covaria.core.errors import InputError
from covaria.tables.labelling import label_names
from covaria.workflows.setting import Topic
from covaria.workflows.study import Study

USED, LEFT_OUT = "measurement", "left out"


class Role(NamedTuple):
    names: tuple[str, ...]  # An id can also name the sample.
    guess: str = ""  # its reason, if it is one


def titles(study: Study) -> dict[str, str]:
    """The roles that a column can have in this job."""
    own = {
        name: each.role or each.title
        for name, each in study.kind.settings().items()
        if each.topic == Topic.DESIGN and each.kind.control in ("column", "columns")
    }
    return {USED: "Measurement", **own, LEFT_OUT: "Left out"}


def _holders(work: Work, names: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The columns that each role has, by the user's word or by the last run's guess."""
    settings = {**work.guessed, **work.study.without_guesses().settings}
    settings["label"], found = label_of(work.study), {}
    for role in titles(work.study):
        given = settings.get(role) or ()
        if isinstance(given, str):
            given = [given] if given in names else label_names(given)
        found[role] = tuple(name for name in given if name in names)
    return found


def of_columns(work: Work) -> dict[str, Role]:
    """For the columns of every table. During a run, they are the last result's with the changes."""
    names = dict.fromkeys(name for each in work.previews.values() for name in each.cells.columns)
    given, used = work.study.without_guesses().settings, {*work.columns_used}
    reasons = work.reading.notes.reasons if work.reading and "columns" not in given else {}
    guesses = {name: work.resolved.guesses[name] for name in work.guessed}
    holders, roles = _holders(work, names), {}
    if work.reading and work.reading.unknown:  # They may spell a measurement otherwise.
        used |= {*work.reading.unknown.features} - {*work.written}
    for name, value in (work.guessed | {**given}).items():
        if work.study.takes(name) and work.study.field(name).kind.control == "pairs":
            used.update(column for pair in value for column in pair.split(":"))
    for name in names:
        if own := tuple(role for role, columns in holders.items() if name in columns):
            roles[name] = Role(own, next(filter(None, map(guesses.get, own[::-1])), ""))
        elif name in used:
            roles[name] = Role((USED,))
        else:
            why = "" if name in given.get("ignore", ()) else reasons.get(name, "")
            roles[name] = Role((LEFT_OUT,), why)
    return roles


def with_role(work: Work, column: str, role: str) -> Study:
    study, roles = work.study.without_guesses(), of_columns(work)
    if column not in roles or role not in titles(study):
        raise InputError(f"There is no column {column!r} that can be {role!r}.")
    holders = _holders(work, roles)
    for name, columns in holders.items():
        if column in columns and name != role and (name, role) != ("id", "replicates"):
            # Without "none", a setting that can be guessed might come back to this column.
            nothing = "none" if study.field(name).hint == "automatic" else None
            study = with_setting(work, study, name, [c for c in columns if c != column] or nothing)
    if role in (USED, LEFT_OUT):
        return _with_column(work, study, column, role == USED)
    former = [name for name in holders[role] if name != column and not roles[name].guess]
    if study.field(role).kind.control == "columns":
        return with_setting(work, study, role, [*former, column])
    for name in former:  # A code must not turn into a measurement.
        study = _with_column(work, study, name, False)
    return with_setting(work, study, role, column)


def _with_column(work: Work, study: Study, name: str, is_used: bool) -> Study:
    used, ignored = work.columns_used, study.settings.get("ignore", ())
    ignore = [each for each in ignored if each != name]
    columns = [each for each in study.settings.get("columns", ()) if each != name]
    if not is_used and used == [name]:
        raise InputError("That would leave no measurement.")
    if not is_used and not columns and name in work.written:
        ignore.append(name)
    elif is_used and (columns or name not in work.measurable):
        columns = [*dict.fromkeys([*used, name])]
    return study.set(columns=columns, ignore=ignore)


def with_setting(work: Work, study: Study, name: str, value: Any) -> Study:
    """With whatever else must change to agree with it."""
    # Only these, so that a request cannot name a file.
    if name not in controls():
        raise InputError(f"The app has no setting {name!r}.")
    given = None if value in ("", None, []) else study.field(name).parsed(name, value)
    changes = {name: given}
    if name in titles(study) and given:
        taken = given if isinstance(given, tuple) else [given]
        for listed in ("columns", "ignore"):
            changes[listed] = [c for c in study.settings.get(listed, ()) if c not in taken]
    if name == "ignore" and given:  # the answer to a question, which undoes no choice
        changes[name] = [*dict.fromkeys([*study.settings.get(name, ()), *given])]
    if name == "label" and given != label_of(study):
        lists = (n for n, each in controls().items() if each.kind.control in ("class", "classes"))
        changes |= dict.fromkeys([*lists, "unused_label"])
        study = sorted_by(study, given, work.alone) if given else study
    if name == "transpose" and given != study.settings.get(name):
        # Other cells are now the names and the rows.
        changes |= dict.fromkeys(["label", "unused_label", "id", "columns", "ignore"])
        study = replace(study, edits=())
    return study.set(**changes)
