"""The summary of a principal component analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covaria.core.types import Floats
from covaria.core.wording import Option, count_of
from covaria.models.pca.components import PrincipalComponents
from covaria.report.document import Section, Shown, Table, percent

LISTED_AXES, LISTED_COLUMNS = 6, 40


def coefficient_table(names: Sequence[str], rows: Floats, prefix: str) -> Table:
    """Columns by the leading axes; of many columns, those that weigh most."""
    rows = rows[:LISTED_AXES]
    listed = np.sort(np.argsort(-np.abs(rows).max(axis=0), kind="stable")[:LISTED_COLUMNS])
    cells = [[names[at], *(Shown(v, f"{v:z.3f}") for v in rows[:, at].tolist())] for at in listed]
    header = ["column", *(f"{prefix}{number + 1}" for number in range(len(rows)))]
    return Table(header, cells, len(names) - len(listed))


def sections(model: PrincipalComponents) -> list[Section]:
    shares, names = model.shares, model.moments.names
    count = len(shares)
    answer = [
        f"{count_of(count, 'component')} {'holds' if count == 1 else 'hold'} "
        f"{shares.sum():.1%} of the variance in {count_of(len(names), 'column')}"
        + (f", and the first alone {shares[0]:.1%}." if count > 1 else ".")
        if model.rank
        else "The rows do not vary: every column is constant."
    ]
    own = model.column_deviations**2 / (model.total_variance or 1.0)
    if model.scales is None and len(names) > 2 and own.max() > max(0.5, 2 / len(names)):
        answer.append(
            f"The column {names[own.argmax()]} alone has {own.max():.0%} of the variance. "
            f"If that comes only from its unit, use {Option('scale', True)}."
        )
    rows = [
        [f"PC{at + 1}", float(model.variances[at]), percent(shares[at]), percent(total)]
        for at, total in enumerate(shares.cumsum().tolist())
    ]
    variances = Table(["component", "variance", "share", "cumulative"], rows)
    return [
        Section("Answer", [*answer, variances], leads=True),
        Section("Components", [coefficient_table(names, model.components, "PC")]),
    ]


def describe(model: PrincipalComponents) -> str:
    return (
        f"Principal components are the eigenvectors of the "
        f"{'covariance' if model.scales is None else 'correlation'} matrix of "
        f"{count_of(model.moments.row_count, 'row')} in {count_of(model.moments.width, 'column')}."
    )


def summary(model: PrincipalComponents) -> dict[str, Any]:
    return {
        "variances": model.variances,
        "shares": model.shares,
        "components": model.components,
        "kept": len(model.variances),
        "mean": model.moments.mean,
        "scale": model.scales,
    }
