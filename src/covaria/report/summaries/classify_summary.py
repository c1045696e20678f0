"""The summary of a classification: the answer, the unknowns, the validation and the model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from covaria.core.arrays.rows import Rows
from covaria.core.wording import Option, count_of, natural_order
from covaria.fitting.assignment import BORDERLINE, SURE, AnswerKind
from covaria.fitting.evaluation import Validation
from covaria.fitting.unknowns import Unknowns
from covaria.models.auto.model import AutoModel
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Fitted
from covaria.report.document import Answer, Reportable, Section, Trust
from covaria.report.summaries import classify_answer, classify_validation
from covaria.report.summaries.deciding import Deciding
from covaria.report.summaries.faults import Faults

MOST_PROBED = 1000


@dataclass(frozen=True, eq=False)
class Classification(Reportable):
    fitted: Fitted[Classifier]
    validation: Validation | None
    unknowns: Unknowns
    alpha: float
    samples: Unknowns | None = None  # where the unknowns are repeat readings: each sample's verdict
    faults: Faults | None = None  # of the references
    references: Rows | None = None  # as measured, where they are in memory

    @cached_property
    def deciding(self) -> Deciding | None:
        rows, values = self.references, self.unknowns.values
        if rows is not None:
            values = self.fitted.transformed(rows.values[rows.sample_index(MOST_PROBED)])
        return Deciding.of(self.fitted.model, values)

    def sections(self) -> list[Section]:
        """The answer comes first."""
        fitted, validation, unknowns = self.fitted, self.validation, self.unknowns
        alpha, samples, faults = self.alpha, self.samples, self.faults
        counted = samples or unknowns
        noun = "unknown sample" if samples else "unknown"
        answer = [*classify_answer.unknowns_answer(counted, noun)]
        if validation is not None:
            answer += classify_validation.held_out_answer(validation, alpha, not unknowns.count)
        elif unknowns.count:
            answer.append(Trust("No references were held out here, so there is no accuracy."))
        else:
            answer.append(Answer("The model is fitted. It was not tested on held-out references."))
        if not unknowns.count:
            answer.append(f"There are no unknowns. Give some with {Option('unknown')}.")
        every = [Section("Answer", answer)]
        if unknowns.count:
            table = classify_answer.unknowns_table(unknowns)
            every.append(Section("Readings" if samples else "Unknowns", [table], leads=not samples))
            every.append(classify_answer.verdicts_section(counted))
        every += classify_validation.check_sections(validation, faults)
        if validation is not None:
            every += classify_validation.validation_sections(validation, not unknowns.count)
        deciding = [self.deciding.sentences()] if self.deciding else []
        return [*every, Section("Model", [describe(fitted), *deciding])]

    def methods(self) -> str:
        """The paragraph for a paper."""
        model, validation = self.fitted.model, self.validation
        sentences = [describe(self.fitted)]
        if self.unknowns.count or validation is not None:
            sentences.append(
                "A class was ruled out for a sample if its typicality, the probability that a true "
                f"member has a Mahalanobis distance at least as great, was below {self.alpha:g}."
            )
        if count := (self.samples or self.unknowns).count:
            rule = "it was not ruled out"
            if len(model.classes) > 1 and model.has_probabilities:
                rule += f" and its posterior probability was at least {SURE:g}"
            elif len(model.classes) > 1:
                rule = "all the other classes were ruled out"
            which = "its likeliest class" if len(model.classes) > 1 else "the class"
            sentences.append(
                f"Each unknown (n = {count:,}) was attributed to {which} if {rule}. A match with a "
                f"typicality below {BORDERLINE:g} was called borderline."
            )
        if incomplete := self.unknowns.incomplete:
            sentences.append(
                f"Samples with missing values ({incomplete:,}) were judged on their other "
                "variables."
            )
        if validation is not None:
            kind = "leave-one-out" if validation.folds is None else f"{validation.folds}-fold"
            how = f"by {kind} cross-validation"
            if validation.is_sample:
                how = f"on {classify_validation.scheme(validation)}"
            sentences.append(
                f"Error rates were estimated {how}, with all preprocessing and tuning repeated "
                "without the held-out data."
            )
            if len(model.classes) > 1:
                sentences.append("The accuracy is given with its 95% Wilson score interval.")
        return " ".join(sentences)

    def summary(self) -> dict[str, Any]:
        """The content of `--json`. Lists by class are in the order of `classes`."""
        fitted, validation, unknowns = self.fitted, self.validation, self.unknowns
        model = fitted.model
        order = natural_order(model.classes)
        asked = [
            step.name for step in fitted.pipeline.transforming if step.name and not step.is_repair
        ]
        keys: dict[str, Any] = {
            "method": fitted.pipeline.method.name,
            "classes": [*map(str, model.classes[order])],
            "accuracy": None,
            "passes_for_another": None,
            "description": describe(fitted),
            **model.settings(),
            "transform": ",".join(asked) or model.settings().get("transform", "none"),
            "deciding_columns": {},
            "deciding_bands": [],
            "accuracy_without": {},
            **(self.deciding.summary() if self.deciding else {}),
            "alpha": self.alpha,
            "unknowns": unknowns.count,
            "unassigned": unknowns.count - unknowns.assigned_counts.sum(),
            "verdicts": unknowns.verdict_counts,
            "borderline": unknowns.counts[AnswerKind.BORDERLINE].sum(),
            "nearest_counts": unknowns.nearest_counts[order],
            "assigned_counts": unknowns.assigned_counts[order],
            "common_shift": classify_answer.common_shifts(unknowns),
        }
        keys |= self.faults.summary() if self.faults else {}
        return (
            keys if validation is None else keys | classify_validation.validation_json(validation)
        )


def describe(fitted: Fitted[Classifier]) -> str:
    """The method and its settings, in sentences fit for a paper."""
    model, method = fitted.model, fitted.pipeline.method
    title = method.title
    if isinstance(model, AutoModel):  # which says itself what it chose
        title = "a classifier" if len(model.classes) > 1 else "a one-class model"
    tuned = ", with its settings chosen by cross-validation" if method.tunes else ""
    text = (
        f"{title[0].upper()}{title[1:]} was fitted to "
        f"{count_of(model.moments.row_count, 'reference')} of "
        f"{count_of(len(model.classes), 'class', 'classes')} on "
        f"{count_of(model.moments.width, 'variable')}{tuned}."
    )
    return " ".join([*fitted.describe_steps(), text, *model.describe()])
