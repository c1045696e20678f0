"""`covaria pca`: the directions along which a table's rows vary."""

from typing import Annotated

import typer

from covaria.cli import options
from covaria.cli.finish import save_model, show_summary, write_report
from covaria.cli.input_summary import input_json, input_section
from covaria.cli.options import Text, count_or_share, names_in, option
from covaria.cli.results import score_frame
from covaria.cli.source import open_source
from covaria.io.dataset import Selection
from covaria.io.output import write_results
from covaria.methods.pca import PCARecipe
from covaria.view import pca_summary


@options.reads_tables
def pca(
    context: typer.Context,
    table: options.Table,
    components: Annotated[
        Text, option("--components", "N|SHARE", "How many to keep, or what share of the variance.")
    ] = None,
    scale: Annotated[bool, option("--scale", None, "Give every column the same weight.")] = False,
    label: Annotated[
        Text, option("--label", "COL", "Fit the labelled rows, and colour them by class.")
    ] = None,
    seed: options.Seed = 0,
    scheduler: options.Scheduler = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    id: options.Id = None,
    log: options.Log = False,
    out: options.Out = None,
    report: options.Report = None,
    save: options.Save = None,
    json: options.Json = False,
) -> None:
    """Find the principal components: the directions along which the rows vary most."""
    recipe = PCARecipe(count_or_share(components, "--components"), scale)
    selection = Selection(label, names_in(columns), names_in(ignore), id, None, log)
    with open_source(table, selection, options.read_options(context), scheduler) as source:
        dataset = source.dataset
        options.check_outputs(dataset.paths, out, report, save)
        model = recipe.fit(source.moments())
        if out is not None:
            frames = (score_frame(model, batch) for batch in dataset.every_row())
            write_results(frames, out, dataset.paths)
        sections = [*pca_summary.sections(model), input_section(dataset)]
        if report is not None:
            from covaria.view.pictures import pca_pictures

            pictures = pca_pictures(model, source.sample(seed))
            write_report(
                context, report, dataset.paths, sections, pictures, pca_summary.describe(model)
            )
        save_model(save, recipe, model, dataset)
    summary = pca_summary.summary(model) | input_json(dataset) if json else None
    show_summary(sections, summary, out, report, save)
