"""A loader module for mlflow, which serves a model file's verdicts with no pickle."""

from dataclasses import dataclass
from typing import Any

from covaria.core.errors import InputError
from covaria.estimators.classifier import VerdictsMixin
from covaria.estimators.persistence import load


@dataclass(frozen=True)
class Served:
    model: VerdictsMixin

    def predict(self, rows: Any) -> Any:
        """The columns of `--out`, as the pandas frame that mlflow expects."""
        import pandas as pd

        frame = self.model.assign(rows).to_frame()
        return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def _load_pyfunc(path: str) -> Served:
    """mlflow calls this name with the `data_path` that was saved."""
    if not isinstance(model := load(path), VerdictsMixin):
        raise InputError(f"A {type(model).__name__} gives no verdicts. Serve its `to_sklearn()`.")
    return Served(model)
