"""`covaria group`: the groups in a table without labels."""

from typing import Annotated

from covaria.cli.options import Fitting, Output, Reading, TablePath, Text, Typed, option
from covaria.cli.terminal import run_and_show
from covaria.workflows.group import group as job


def group(
    table: TablePath,
    /,
    *,
    groups: Annotated[str, option("N|auto", "How many groups to find.")] = "auto",
    label: Annotated[Text, option("COL", "Refine the groups that this column gives.")] = None,
    alpha: Annotated[float, option("P", "A row with typicality below this is in no group.")] = 0.01,
    replicates: Annotated[Text, option("COL", "Equal for repeat readings of one sample.")] = None,
    fitting: Fitting = Fitting(),
    output: Output = Output(),
    reading: Reading = Reading(),
    command: Typed,
) -> None:
    """Find the groups in a table without labels, or refine the groups that it has."""
    run_and_show(job, **locals())
