"""`covaria classify`: which class each unknown belongs to, how sure that is, and which fit none."""

from typing import Annotated

import typer

from covaria.assess.assignment import check_alpha
from covaria.cli import options
from covaria.cli.finish import save_model, show_summary, write_report
from covaria.cli.input_summary import input_json, input_section
from covaria.cli.options import Text, count_or_share, names_in, option
from covaria.cli.recipes import METHOD_CHOICES, build_recipe, parse_cv, parse_priors
from covaria.cli.results import classify_unknowns
from covaria.cli.source import open_source
from covaria.cli.study import study
from covaria.io.dataset import Selection
from covaria.methods.classifier import classes_of
from covaria.view import classify_summary

METHOD = "Method"


@options.reads_tables
def classify(
    context: typer.Context,
    table: options.Table,
    label: options.Label,
    unknown: Annotated[
        Text, option("--unknown", "FILE", "Rows to classify, besides those with no label.")
    ] = None,
    alpha: options.Alpha = 0.01,
    cv: Annotated[str, option("--cv", "auto|loo|N|none", "How accuracy is measured.")] = "auto",
    replicates: Annotated[
        Text, option("--replicates", "COL", "Rows that share this are readings of one sample.")
    ] = None,
    method: Annotated[
        str, option("--method", "NAME", METHOD_CHOICES.replace("|", ", ") + ".", METHOD)
    ] = "auto",
    priors: Annotated[
        Text, option("--priors", "P", "equal (the default), shares, or A=0.7,B=0.3.", METHOD)
    ] = None,
    shrinkage: Annotated[
        Text, option("--shrinkage", "S", "0 to 1, as-needed, or auto.", METHOD)
    ] = None,
    pooling: Annotated[Text, option("--pooling", "P", "0 (QDA) to 1 (LDA).", METHOD)] = None,
    pca: Annotated[
        Text, option("--pca", "N|SHARE", "Reduce the standardised columns first.", METHOD)
    ] = None,
    components: Annotated[
        Text, option("--components", "N|SHARE", "Classify on discriminant axes.", METHOD)
    ] = None,
    select: Annotated[
        int | None, option("--select", "N", "Use the N columns that separate best.", METHOD)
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
    """Learn the classes from the labelled rows, and say which one each unknown belongs to."""
    check_alpha(alpha)
    scheme = parse_cv(cv)
    selection = Selection(label, names_in(columns), names_in(ignore), id, replicates, log)
    with open_source(table, selection, options.read_options(context), scheduler, unknown) as source:
        dataset = source.dataset
        options.check_outputs(dataset.paths, out, report, save)
        recipe = build_recipe(
            method,
            parse_priors(priors, lambda: classes_of(source.moments())),
            seed,
            {"shrinkage": shrinkage, "pooling": pooling},
            components=count_or_share(components, "--components"),
            pca=count_or_share(pca, "--pca"),
            select=select,
        )
        model, validation = study(source, recipe, scheme, alpha, seed)
        unknowns = classify_unknowns(model, dataset.unknowns(), alpha, out, dataset.paths)
        findings = (recipe, model, validation, unknowns, alpha)
        sections = [*classify_summary.sections(*findings), input_section(dataset)]
        if report is not None:
            from covaria.view.pictures import classification_pictures

            pictures = classification_pictures(
                model, source.sample(seed), validation, unknowns, alpha
            )
            methods = classify_summary.methods(recipe, model, validation, alpha)
            write_report(context, report, dataset.paths, sections, pictures, methods)
        save_model(save, recipe, model, dataset)
    summary = classify_summary.summary(*findings) | input_json(dataset) if json else None
    show_summary(sections, summary, out, report, save)
