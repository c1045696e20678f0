"""Which class each unknown belongs to, how sure that is, and which fit none."""

from typing import Any, Unpack

from covaria.fitting.assignment import check_alpha
from covaria.fitting.validation import fit_and_validate
from covaria.models.priors import Priors
from covaria.report import classify_summary
from covaria.report.classify_summary import Classification
from covaria.report.input_summary import input_json, input_section
from covaria.store.saved import Saved
from covaria.tables.formats.files import TableLike
from covaria.workflows.options import FitOptions
from covaria.workflows.result import Result, workflow
from covaria.workflows.settings import build_pipeline, parse_cv, parse_priors
from covaria.workflows.source import open_source
from covaria.workflows.unknowns import Batches, classify_unknowns


@workflow
def classify(
    table: TableLike,
    *,
    label: str,
    unknown: TableLike = None,
    alpha: float = 0.01,
    cv: str | int | None = "auto",
    replicates: str | None = None,
    method: str = "auto",
    priors: Priors = None,
    shrinkage: Any = None,
    pooling: Any = None,
    select: int | None = None,
    pca: str | float | None = None,
    components: str | float | None = None,
    **options: Unpack[FitOptions],
) -> Result:
    """Learn the classes from the labelled rows, and say which one each unknown belongs to.

    `table` and `unknown` are paths, or pandas or Polars frames. `label` names the column of
    classes; rows where it is empty are unknowns too. A row with a typicality below `alpha` fits no
    class. `cv` is "auto", "loo", "none" or a number of folds. Rows that share a value of the column
    `replicates` are readings of one sample. The other keywords are those of `covaria classify`.
    """
    check_alpha(alpha)
    scheme, seed = parse_cv(cv), options.get("seed", 0)
    with open_source(table, label, options, unknown=unknown, replicates=replicates) as source:
        dataset = source.dataset
        priors = parse_priors(priors, lambda: dataset.classes)
        dials = {"priors": priors, "shrinkage": shrinkage, "pooling": pooling}
        reductions = {"select": select, "pca": pca, "components": components}
        pipeline, notices = build_pipeline(method, dials, reductions, options)
        fitted, validation = fit_and_validate(pipeline, source, scheme, alpha, seed)
    size = pipeline.method.sample_size(fitted.width)
    if pipeline.method.tunes and dataset.notes.reference_rows > size:
        notices.append(f"Where the method reads rows, it reads a sample of about {size:,}.")
    batches = Batches(dataset.unknowns)
    unknowns, frames = classify_unknowns(fitted, batches, alpha, options.get("out"), dataset.paths)
    found = Classification(fitted, validation, unknowns, alpha)

    def draw() -> Any:
        from covaria.report.pictures import classification_pictures

        return classification_pictures(found, source.sample(fitted, seed))

    return Result(
        [*classify_summary.sections(found), input_section(dataset)],
        classify_summary.methods(found),
        dataset.paths,
        lambda: classify_summary.summary(found) | input_json(dataset, fitted),
        frames,
        draw,
        Saved.of(fitted, dataset.preparation),
        notices,
    )
