"""The options of `covaria classify` as a recipe."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from covaria.cli import terminal
from covaria.cli.options import names_in
from covaria.core.errors import InputError
from covaria.core.linalg.counts import Wanted
from covaria.core.types import Labels
from covaria.models.classifier import Recipe
from covaria.models.lda import LDARecipe
from covaria.models.priors import Priors, priors_by_class
from covaria.models.reduced import ReducedRecipe, Reduction
from covaria.models.registry import METHODS
from covaria.report.document import natural_order

METHOD_CHOICES = "|".join(["auto", *METHODS])


def parse_cv(text: str) -> str | int:
    if text in ("auto", "loo", "none"):
        return text
    if not text.isdecimal() or int(text) < 2:
        raise InputError(f"--cv is auto, loo, none, or a number of folds from 2 up, not {text!r}.")
    return int(text)


def parse_priors(text: str | None, classes: Callable[[], Labels]) -> Priors:
    """Equal by default: the size of a reference collection says little about an unknown."""
    if text in (None, "equal"):
        return "equal"
    if text in ("shares", "proportional"):
        return None
    try:
        pairs = [part.rpartition("=") for part in names_in(text)]
        weights = [float(weight) for _, _, weight in pairs]
    except ValueError:
        raise InputError(
            f"--priors is 'equal', 'shares', or weights such as A=0.7,B=0.3, not {text!r}."
        ) from None
    if all(label for label, _, _ in pairs):
        return {label.strip(): weight for (label, _, _), weight in zip(pairs, weights, strict=True)}
    known = classes()
    return priors_by_class(weights, known[natural_order(known)])


def _setting(text: str) -> str | float | None:
    try:
        return None if text == "none" else float(text)
    except ValueError:
        return text


def build_recipe(
    method: str,
    priors: Priors,
    seed: int,
    given: dict[str, str | None],
    *,
    components: Wanted,
    pca: Wanted,
    select: int | None,
) -> Recipe:
    """`given` holds the text of the options that only some methods take."""
    name = "rda" if method == "auto" else method
    if name not in METHODS:
        raise InputError(f"--method is one of {METHOD_CHOICES}, not {method!r}.")
    kind = METHODS[name].recipe
    takes = {field.name for field in fields(kind)}
    settings: dict[str, Any] = {key: _setting(text) for key, text in given.items() if text}
    for option in {*settings, *(["priors"] if priors != "equal" else [])} - takes:
        terminal.notice(f"--{option} does not apply to --method {name}, and is not used.")
    settings |= {"priors": priors, "random_state": seed}
    if kind is LDARecipe and components is not None:
        settings |= {"n_components": components, "reduced_rank": True}
        components = None
    recipe = kind(**{key: value for key, value in settings.items() if key in takes})
    reductions: dict[Reduction, Wanted] = {"axes": components, "components": pca, "columns": select}
    for to, wanted in reductions.items():
        if wanted is not None:
            recipe = ReducedRecipe(recipe, to, wanted)
    return recipe
