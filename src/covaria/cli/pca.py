"""`covaria pca`: the directions along which a table's rows vary."""

from typing import Annotated

from covaria.cli.options import (
    Fitting,
    Output,
    Reading,
    TablePath,
    Text,
    Typed,
    option,
)
from covaria.cli.terminal import run_and_show
from covaria.workflows.features import pca as job


def pca(
    table: TablePath,
    /,
    *,
    components: Annotated[
        Text, option("N|SHARE", "How many to keep, or what share of the variance.")
    ] = None,
    scale: Annotated[bool, option("", "Give every column the same weight.")] = False,
    label: Annotated[
        Text, option("COL", "Fit the labelled rows, and colour them by class.")
    ] = None,
    fitting: Fitting = Fitting(),
    output: Output = Output(),
    reading: Reading = Reading(),
    command: Typed,
) -> None:
    """Find the principal components: the directions along which the rows vary most."""
    run_and_show(job, **locals())
