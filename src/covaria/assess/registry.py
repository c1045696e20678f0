"""The classifiers by the names that the command line and model files know them by."""

from typing import NamedTuple

from covaria.assess.tuning import TunedRecipe
from covaria.methods.classifier import Recipe
from covaria.methods.grouped import GroupedRecipe
from covaria.methods.lda import LDARecipe
from covaria.methods.prototypes import PrototypeRecipe
from covaria.methods.qda import QDARecipe
from covaria.methods.reduced import ReducedRecipe
from covaria.methods.sebestyen import SebestyenRecipe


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
