"""`covaria pca`: the directions along which a table's rows vary."""

from typing import Annotated

from covaria.cli.finish import save_model, show_summary, write_report
from covaria.cli.input_summary import input_json, input_section
from covaria.cli.options import (
    Fitting,
    Output,
    Reading,
    Table,
    Text,
    Typed,
    count_or_share,
    option,
)
from covaria.cli.results import write_scores
from covaria.cli.source import open_source
from covaria.models.pca.components import PCARecipe
from covaria.report import pca_summary


def pca(
    table: Table,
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
    typed: Typed,
) -> None:
    """Find the principal components: the directions along which the rows vary most."""
    recipe = PCARecipe(count_or_share(components, "--components"), scale)
    with open_source(table, label, fitting, reading) as source:
        dataset = source.dataset
        output.check(dataset.paths, fitting.save)
        model = recipe.fit(source.moments())
        write_scores(model, dataset, output.out)
        sections = [*pca_summary.sections(model), input_section(dataset)]
        if output.report is not None:
            from covaria.report.pictures import pca_pictures

            pictures = pca_pictures(model, source.sample(fitting.seed))
            write_report(
                output.report, typed, dataset.paths, sections, pictures, pca_summary.describe(model)
            )
        save_model(fitting.save, recipe, model, dataset)
    summary = pca_summary.summary(model) | input_json(dataset) if output.json else None
    show_summary(sections, summary, output.out, output.report, fitting.save)
