"""The jobs, the parts of files and the settings that the page offers, in its own words."""

import re
from typing import Any

from covaria.core.wording import Option, worded
from covaria.workflows.setting import TABLE, Setting, Topic
from covaria.workflows.study import STORED_TOPICS, Study, every_setting

# Where the page has the settings that are no controls.
ELSEWHERE = {Topic.FILES: "Study", Topic.EDITS: "Changed by hand", Topic.OUTPUT: "Download"}


def parts(study: Study | None = None) -> dict[str, str]:
    """What a file or a sheet can be for, with its title: the `study`'s own, if its job has one."""
    settings = every_setting() | (study.kind.settings() if study else {})
    return {name: each.title for name, each in settings.items() if each.kind is TABLE}


def controls() -> dict[str, Setting]:
    return {name: each for name, each in every_setting().items() if each.topic in STORED_TOPICS}


def described(name: str, value: Any = None) -> str:
    """A keyword and its value in the page's words, such as "Decimal mark: Comma"."""
    if (control := every_setting().get(name)) is None:
        return name
    if control.topic in ELSEWHERE and control.kind is not TABLE:
        return ELSEWHERE[control.topic]
    title = control.role or control.title
    if value is None or value is True:
        return title
    text = ", ".join(value) if isinstance(value, list | tuple) else str(value)
    return f"{title}: {'no' if value is False else control.choices.get(text, text)}"


def as_control(option: Option) -> str:
    return f"\u201c{described(*option)}\u201d"


def in_page_words(message: str) -> str:
    """An option that is added to a command is chosen on the page."""
    text = re.sub(r"\b(?:add|give) (?=\u201c)", "choose ", worded(message, as_control))
    return text.replace("leave out \u201c", "untick \u201c")
