"""The classifiers by the names that the command line and model files know them by."""

from typing import NamedTuple

from covaria.models.classifier import Recipe
from covaria.models.grouped import GroupedRecipe
from covaria.models.lda import LDARecipe
from covaria.models.prototypes.model import PrototypeRecipe
from covaria.models.qda import QDARecipe
from covaria.models.rda.tuning import TunedRecipe
from covaria.models.reduced import ReducedRecipe
from covaria.models.sebestyen import SebestyenRecipe


class Method(NamedTuple):
    recipe: type[Recipe]
    title: str


METHODS = {
    "rda": Method(TunedRecipe, "regularised discriminant analysis"),
    "sebestyen": Method(SebestyenRecipe, "Sebestyen's per-class metric"),
    "lda": Method(LDARecipe, "linear discriminant analysis"),
    "qda": Method(QDARecipe, "quadratic discriminant analysis"),
    "grouped": Method(GroupedRecipe, "grouped discriminant analysis"),
    "prototypes": Method(PrototypeRecipe, "nearest prototypes"),
}


def method_name(recipe: Recipe) -> str:
    if isinstance(recipe, ReducedRecipe):
        return method_name(recipe.inner)
    return next(name for name, method in METHODS.items() if type(recipe) is method.recipe)
