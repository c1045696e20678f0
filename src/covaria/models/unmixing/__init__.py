"""The shares in which sources mix: the prior and posterior, the model, and its self-test."""

from covaria.models.unmixing.model import MOST_SOURCES, MixingModel, UnmixMethod
from covaria.models.unmixing.self_test import FOLDS

__all__ = ["FOLDS", "MOST_SOURCES", "MixingModel", "UnmixMethod"]
