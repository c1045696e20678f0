"""`covaria discriminant`: the few features that tell the known classes apart."""

from typing import Annotated

from covaria.cli.options import (
    Fitting,
    Label,
    Output,
    Reading,
    TablePath,
    Text,
    Typed,
    option,
)
from covaria.cli.terminal import run_and_show
from covaria.workflows.features import discriminant as job


def discriminant(
    table: TablePath,
    /,
    *,
    label: Label,
    components: Annotated[
        Text,
        option("N|SHARE", "How many to keep, or what share of the separation."),
    ] = None,
    fitting: Fitting = Fitting(),
    output: Output = Output(),
    reading: Reading = Reading(),
    command: Typed,
) -> None:
    """Find the features that separate the classes, with their tests and coefficients."""
    run_and_show(job, **locals())
