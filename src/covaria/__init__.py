"""Pattern recognition by covariance and eigenvectors."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from covaria.workflows.registry import JOBS

if TYPE_CHECKING:
    from covaria import plot as plot
    from covaria.core.errors import InputError as InputError
    from covaria.core.moments.moments import Moments as Moments
    from covaria.core.moments.selection import ColumnSelection as ColumnSelection
    from covaria.estimators.auto import AutoClassifier as AutoClassifier
    from covaria.estimators.auto import NoveltyDetector as NoveltyDetector
    from covaria.estimators.discriminant import (
        LinearDiscriminantAnalysis as LinearDiscriminantAnalysis,
    )
    from covaria.estimators.discriminant import (
        QuadraticDiscriminantAnalysis as QuadraticDiscriminantAnalysis,
    )
    from covaria.estimators.discriminant import select_columns as select_columns
    from covaria.estimators.evaluation import evaluate as evaluate
    from covaria.estimators.imputer import GaussianImputer as GaussianImputer
    from covaria.estimators.mixture import GaussianMixture as GaussianMixture
    from covaria.estimators.other_classifiers import (
        GroupedDiscriminantAnalysis as GroupedDiscriminantAnalysis,
    )
    from covaria.estimators.other_classifiers import PrototypeClassifier as PrototypeClassifier
    from covaria.estimators.other_classifiers import (
        RegularizedDiscriminantAnalysis as RegularizedDiscriminantAnalysis,
    )
    from covaria.estimators.other_classifiers import SebestyenClassifier as SebestyenClassifier
    from covaria.estimators.pca import PCA as PCA
    from covaria.estimators.pca import IncrementalPCA as IncrementalPCA
    from covaria.estimators.persistence import load as load
    from covaria.estimators.persistence import save as save
    from covaria.estimators.robust import MinCovDet as MinCovDet
    from covaria.fitting.assignment import Assignment as Assignment
    from covaria.fitting.evaluation import Evaluation as Evaluation
    from covaria.fitting.evaluation import Suspect as Suspect
    from covaria.lines.line import Line as Line
    from covaria.lines.line import fit_line as fit_line
    from covaria.lines.search import find_lines as find_lines
    from covaria.lines.spots import find_spots as find_spots
    from covaria.models.pca.limits import Diagnostics as Diagnostics
    from covaria.models.pca.limits import Ellipsoid as Ellipsoid
    from covaria.models.statistics import BoxM as BoxM
    from covaria.models.statistics import DiscriminantStatistics as DiscriminantStatistics
    from covaria.tables.table import read_table as read_table
    from covaria.workflows.result import Result as Result
    from covaria.workflows.study import Study as Study

    # Each is made from its job's settings.
    classify: Callable[..., Result]
    predict: Callable[..., Result]
    group: Callable[..., Result]
    unmix: Callable[..., Result]
    compare: Callable[..., Result]
    plan: Callable[..., Result]
    pca: Callable[..., Result]
    discriminant: Callable[..., Result]
    line: Callable[..., Result]

__version__ = "0.4.0"

# Names load on first use, since scikit-learn alone takes longer to import than most commands run.
_HOMES = {
    "Assignment": "fitting.assignment",
    "AutoClassifier": "estimators.auto",
    "BoxM": "models.statistics",
    "ColumnSelection": "core.moments.selection",
    "Diagnostics": "models.pca.limits",
    "DiscriminantStatistics": "models.statistics",
    "Ellipsoid": "models.pca.limits",
    "Evaluation": "fitting.evaluation",
    "GaussianImputer": "estimators.imputer",
    "GaussianMixture": "estimators.mixture",
    "GroupedDiscriminantAnalysis": "estimators.other_classifiers",
    "IncrementalPCA": "estimators.pca",
    "InputError": "core.errors",
    "Line": "lines.line",
    "LinearDiscriminantAnalysis": "estimators.discriminant",
    "MinCovDet": "estimators.robust",
    "Moments": "core.moments.moments",
    "NoveltyDetector": "estimators.auto",
    "PCA": "estimators.pca",
    "PrototypeClassifier": "estimators.other_classifiers",
    "QuadraticDiscriminantAnalysis": "estimators.discriminant",
    "RegularizedDiscriminantAnalysis": "estimators.other_classifiers",
    "Result": "workflows.result",
    "SebestyenClassifier": "estimators.other_classifiers",
    "Study": "workflows.study",
    "Suspect": "fitting.evaluation",
    "evaluate": "estimators.evaluation",
    "find_lines": "lines.search",
    "find_spots": "lines.spots",
    "fit_line": "lines.line",
    "load": "estimators.persistence",
    "read_table": "tables.table",
    "save": "estimators.persistence",
    "select_columns": "estimators.discriminant",
}
__all__ = [*_HOMES, *JOBS, "plot"]


# A type checker that saw this would take any misspelt name for a real one.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "plot":
            return importlib.import_module("covaria.plot")
        if name in JOBS:
            functions = importlib.import_module("covaria.workflows.functions")
            return globals().setdefault(name, functions.function_of(name))
        if name not in _HOMES:
            raise AttributeError(f"module 'covaria' has no attribute {name!r}")
        globals()[name] = value = getattr(importlib.import_module(f"covaria.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
