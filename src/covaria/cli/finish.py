"""The last step of a command: the summary, as text or as JSON, and the report."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covaria.io.output import whole_file
from covaria.view import terminal
from covaria.view.document import Section

if TYPE_CHECKING:
    from covaria.io.dataset import Dataset
    from covaria.methods.classifier import Classifier, Recipe
    from covaria.methods.pca import PCARecipe, PrincipalComponents
    from covaria.view.page import Picture


def write_report(
    path: Path,
    typed: str,
    inputs: Sequence[str | os.PathLike[str]],
    sections: Sequence[Section],
    pictures: "Iterable[Picture]",
    methods: str,
) -> None:

    from covaria.view.page import render_page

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
        from covaria.io.model_file import Saved, write_model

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
