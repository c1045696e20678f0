"""`covaria discriminant`: the few features that tell the known classes apart."""

from contextlib import suppress
from typing import Annotated

import typer

from covaria.assess.statistics import discriminant_statistics
from covaria.cli import options
from covaria.cli.finish import save_model, show_summary, write_report
from covaria.cli.input_summary import input_json, input_section
from covaria.cli.options import Text, count_or_share, names_in, option
from covaria.cli.results import score_frame
from covaria.cli.source import open_source
from covaria.cli.study import check_classes
from covaria.core.errors import InputError
from covaria.io.dataset import Selection
from covaria.io.output import write_results
from covaria.methods.lda import LDARecipe
from covaria.methods.selection import select_forward
from covaria.view import discriminant_summary
from covaria.view.discriminant_summary import Discriminant

SELECTION_STEPS = 20


@options.reads_tables
def discriminant(
    context: typer.Context,
    table: options.Table,
    label: options.Label,
    components: Annotated[
        Text,
        option("--components", "N|SHARE", "How many to keep, or what share of the separation."),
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
    """Find the features that separate the classes, with their tests and coefficients."""
    # The tests and the eigenvalues of W^-1 B are defined with the class shares as weights.
    recipe = LDARecipe(n_components=count_or_share(components, "--components"))
    selection = Selection(label, names_in(columns), names_in(ignore), id, None, log)
    with open_source(table, selection, options.read_options(context), scheduler) as source:
        dataset = source.dataset
        options.check_outputs(dataset.paths, out, report, save)
        moments = source.moments(recipe.pools)
        check_classes(len(moments.counts), moments.row_count, source)
        model, statistics, chosen = recipe.fit(moments), None, None
        with suppress(InputError):
            statistics = discriminant_statistics(moments)
        with suppress(InputError):
            chosen = select_forward(moments, SELECTION_STEPS, p_to_enter=0.05)
        found = Discriminant(model, statistics, chosen)
        if out is not None:
            frames = (score_frame(model, batch) for batch in dataset.every_row())
            write_results(frames, out, dataset.paths)
        sections = [*discriminant_summary.sections(found), input_section(dataset)]
        if report is not None:
            from covaria.view.pictures import discriminant_pictures

            pictures = discriminant_pictures(model, source.sample(seed))
            methods = discriminant_summary.describe(found)
            write_report(context, report, dataset.paths, sections, pictures, methods)
        save_model(save, recipe, model, dataset)
    summary = discriminant_summary.summary(found) | input_json(dataset) if json else None
    show_summary(sections, summary, out, report, save)
