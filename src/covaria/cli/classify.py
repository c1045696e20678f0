"""`covaria classify`: which class each unknown belongs to, how sure that is, and which fit none."""

from typing import Annotated

from cyclopts.validators import Number

from covaria.cli.finish import save_model, show_summary, write_report
from covaria.cli.input_summary import input_json, input_section
from covaria.cli.options import (
    METHOD,
    Alpha,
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
from covaria.cli.recipes import METHOD_CHOICES, build_recipe, parse_cv, parse_priors
from covaria.cli.results import classify_unknowns
from covaria.cli.source import open_source
from covaria.cli.study import study
from covaria.fitting.assignment import check_alpha
from covaria.models.classifier import classes_of
from covaria.report import classify_summary


def classify(
    table: Table,
    /,
    *,
    label: Label,
    unknown: Annotated[
        Text, option("FILE", "Rows to classify, besides those with no label.")
    ] = None,
    alpha: Alpha = 0.01,
    cv: Annotated[str, option("auto|loo|N|none", "How accuracy is measured.")] = "auto",
    replicates: Annotated[
        Text, option("COL", "Rows that share this are readings of one sample.")
    ] = None,
    method: Annotated[
        str, option("NAME", METHOD_CHOICES.replace("|", ", ") + ".", METHOD)
    ] = "auto",
    priors: Annotated[
        Text, option("P", "equal (the default), shares, or A=0.7,B=0.3.", METHOD)
    ] = None,
    shrinkage: Annotated[Text, option("S", "0 to 1, as-needed, or auto.", METHOD)] = None,
    pooling: Annotated[Text, option("P", "0 (QDA) to 1 (LDA).", METHOD)] = None,
    pca: Annotated[
        Text, option("N|SHARE", "Reduce the standardised columns first.", METHOD)
    ] = None,
    components: Annotated[Text, option("N|SHARE", "Classify on discriminant axes.", METHOD)] = None,
    select: Annotated[
        int | None,
        option("N", "Use the N columns that separate best.", METHOD, validator=Number(gte=1)),
    ] = None,
    fitting: Fitting = Fitting(),
    output: Output = Output(),
    reading: Reading = Reading(),
    typed: Typed,
) -> None:
    """Learn the classes from the labelled rows, and say which one each unknown belongs to."""
    check_alpha(alpha)
    scheme = parse_cv(cv)
    with open_source(table, label, fitting, reading, unknown, replicates) as source:
        dataset = source.dataset
        output.check(dataset.paths, fitting.save)
        recipe = build_recipe(
            method,
            parse_priors(priors, lambda: classes_of(source.moments())),
            fitting.seed,
            {"shrinkage": shrinkage, "pooling": pooling},
            components=count_or_share(components, "--components"),
            pca=count_or_share(pca, "--pca"),
            select=select,
        )
        model, validation = study(source, recipe, scheme, alpha, fitting.seed)
        unknowns = classify_unknowns(model, dataset.unknowns(), alpha, output.out, dataset.paths)
        findings = (recipe, model, validation, unknowns, alpha)
        sections = [*classify_summary.sections(*findings), input_section(dataset)]
        if output.report is not None:
            from covaria.report.pictures import classification_pictures

            pictures = classification_pictures(
                model, source.sample(fitting.seed), validation, unknowns, alpha
            )
            methods = classify_summary.methods(recipe, model, validation, alpha)
            write_report(output.report, typed, dataset.paths, sections, pictures, methods)
        save_model(fitting.save, recipe, model, dataset)
    summary = classify_summary.summary(*findings) | input_json(dataset) if output.json else None
    show_summary(sections, summary, output.out, output.report, fitting.save)
