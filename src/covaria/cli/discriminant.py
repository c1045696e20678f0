"""`covaria discriminant`: the few features that tell the known classes apart."""

from contextlib import suppress
from typing import Annotated

from covaria.cli.finish import save_model, show_summary, write_report
from covaria.cli.input_summary import input_json, input_section
from covaria.cli.options import (
    Fitting,
    Label,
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
from covaria.core.errors import InputError
from covaria.models.lda import LDARecipe
from covaria.models.selection import select_forward
from covaria.models.statistics import discriminant_statistics
from covaria.report import discriminant_summary
from covaria.report.discriminant_summary import Discriminant

SELECTION_STEPS = 20


def discriminant(
    table: Table,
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
    typed: Typed,
) -> None:
    """Find the features that separate the classes, with their tests and coefficients."""
    # The tests and the eigenvalues of W^-1 B are defined with the class shares as weights.
    recipe = LDARecipe(n_components=count_or_share(components, "--components"))
    with open_source(table, label, fitting, reading) as source:
        dataset = source.dataset
        output.check(dataset.paths, fitting.save)
        moments = source.moments(recipe.scan)
        source.check_classes(moments.classes, moments.row_count)
        model, statistics, chosen = recipe.fit(moments), None, None
        with suppress(InputError):
            statistics = discriminant_statistics(moments)
        with suppress(InputError):
            chosen = select_forward(moments, SELECTION_STEPS, p_to_enter=0.05)
        found = Discriminant(model, statistics, chosen)
        write_scores(model, dataset, output.out)
        sections = [*discriminant_summary.sections(found), input_section(dataset)]
        if output.report is not None:
            from covaria.report.pictures import discriminant_pictures

            pictures = discriminant_pictures(model, source.sample(fitting.seed))
            methods = discriminant_summary.describe(found)
            write_report(output.report, typed, dataset.paths, sections, pictures, methods)
        save_model(fitting.save, recipe, model, dataset)
    summary = discriminant_summary.summary(found) | input_json(dataset) if output.json else None
    show_summary(sections, summary, output.out, output.report, fitting.save)
