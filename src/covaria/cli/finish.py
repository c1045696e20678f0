"""The last step of a command: the summary, as text or as JSON, and the report."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covaria.cli import terminal
from covaria.report.document import Section
from covaria.tables.output import whole_file

if TYPE_CHECKING:
    from covaria.models.classifier import Classifier, Recipe
    from covaria.models.pca.components import PCARecipe, PrincipalComponents
    from covaria.report.page import Picture
    from covaria.tables.dataset import Dataset


def write_report(
    path: Path,
    typed: str,
    inputs: Sequence[str | os.PathLike[str]],
    sections: Sequence[Section],
    pictures: "Iterable[Picture]",
    methods: str,
) -> None:

    from covaria.report.page import render_page

    page = render_page(sections, pictures, methods, typed)
    with whole_file(path, inputs) as draft:
        draft.write_text(page, encoding="utf-8")


def save_model(
    path: Path | None,
    recipe: "Recipe | PCARecipe",
    model: "Classifier | PrincipalComponents",
    dataset: "Dataset",
) -> None:
    if path is not None:
        from covaria.store.model_file import Saved, write_model

        write_model(Saved(recipe, model.moments, model, dataset.preparation), path, dataset.paths)


def show_summary(
    sections: Sequence[Section], summary: dict[str, Any] | None, *written: Path | None
) -> None:
    """Prints `summary` as JSON if there is one, and otherwise the sections."""
    if summary is None:
        terminal.show(sections)
    else:
        terminal.show_json(summary)
    for path in filter(None, written):
        terminal.notice(f"Wrote {path}")
