"""Everything that the user has chosen, and the call and the command that it stands for."""

import csv
import io
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import covaria
from covaria.core.wording import Option, as_flag
from covaria.workflows.result import Result, keywords_of


@dataclass(frozen=True, eq=False)
class Choices:
    table: Path | None = None
    unknown: Path | None = None
    model: Path | None = None
    chosen_job: str = "classify"
    settings: Mapping[str, Any] = field(default_factory=dict)
    refines: bool = False  # whether finding groups starts from the labels
    edits: tuple[str, ...] = ()

    @property
    def job(self) -> str:
        return "predict" if self.model else self.chosen_job

    @property
    def workflow(self) -> Callable[..., Result]:
        workflow: Callable[..., Result] = getattr(covaria, self.job)
        return workflow

    @property
    def stem(self) -> str:
        """What the names of downloads start with."""
        return (self.table or Path()).name.split(".")[0]

    def takes(self, keyword: str) -> bool:
        return keyword in keywords_of(self.workflow)

    @property
    def lacks_label(self) -> bool:
        return self.job in ("classify", "discriminant") and "label" not in self.settings

    @property
    def arguments(self) -> list[Path]:
        return [*filter(None, (self.model, self.table))]

    @property
    def keywords(self) -> dict[str, Any]:
        given = {**self.settings, "unknown": self.unknown}
        if self.job == "group" and not self.refines and (label := given.pop("label", None)):
            given["ignore"] = [*given.get("ignore", ()), label]
        return {
            name: value for name, value in given.items() if value is not None and self.takes(name)
        }

    @property
    def command(self) -> str:
        """To be typed in the folder that holds the files."""
        words = ["covaria", self.job, *map(_typed, self.arguments)]
        for name, value in self.keywords.items():
            flag, text = as_flag(Option(name)), _typed(value)
            words += (
                [flag]
                if value is True
                else [f"{flag}={text}"]
                if text.startswith("-")
                else [flag, text]
            )
        return shlex.join(words)

    def setting(self, changes: Mapping[str, Any]) -> Self:
        merged = {**self.settings, **changes}
        return replace(
            self,
            settings={name: value for name, value in merged.items() if value not in (None, [])},
        )


def _typed(value: Any) -> str:
    if isinstance(value, Path):
        return "./" * value.name.startswith("-") + value.name
    if not isinstance(value, list):
        return str(value)
    csv.writer(text := io.StringIO(), lineterminator="").writerow(value)
    return text.getvalue()
