"""The rows of a classification as a scene: what each was taken for, and why."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from covaria.core.types import Floats, Integers, Labels
from covaria.fitting.assignment import SURE, AnswerKind, Assignment, assign
from covaria.fitting.evaluation import told_apart
from covaria.fitting.tally import Verdicts
from covaria.fitting.unknowns import Unknowns
from covaria.models.classifier import Classifier
from covaria.report.document import Level, Part, Section, Table, Verdict, chance
from covaria.report.figures import Picture
from covaria.report.pictures.sample import Sample, sampled
from covaria.report.pictures.scene import Contributions, Scene, medians
from covaria.report.plots.classes import own_deviations, profile
from covaria.report.summaries.classify_answer import row_ids
from covaria.report.summaries.classify_summary import Classification
from covaria.report.summaries.classify_validation import references_to_check
from covaria.tables.batches import Batch
from covaria.tables.dataset import Dataset

LEAST_CANDIDATES, MOST_CANDIDATES = 3, 100_000


def codes_of(model: Classifier, labels: Labels) -> Integers:
    """-1 for a row of no class that the model knows."""
    codes = {str(label): code for code, label in enumerate(model.classes)}
    return np.array([-1 if label is None else codes.get(str(label), -1) for label in labels], int)


def class_contributions(
    model: Classifier, labels: Labels, measured: Floats, values: Floats, codes: Integers
) -> Contributions:
    """Each row against its class in `codes`, or where that is -1 against the likeliest."""
    own, codes, usual = codes_of(model, labels), codes.copy(), {}
    if (is_open := codes < 0).any():
        codes[is_open] = assign(model, values[is_open], 0).nearest_codes
    if (own >= 0).any():
        by_class = np.full((len(model.classes) + 1, measured.shape[1]), np.nan)
        for code in np.unique(own[own >= 0]):
            by_class[code] = medians(measured[own == code])
        usual = {"class median": by_class[codes]}
    elif np.array_equal(measured, values, equal_nan=True):
        usual = {"class mean": model.moments.means[codes]}
    deviations, parts = own_deviations(model, values, codes), model.contributions(values, codes)
    return Contributions(model.moments.names, deviations, parts, usual)


@dataclass(frozen=True, eq=False)
class References:
    """The references that are drawn. The sample's flagged rows are those to check."""

    sample: Sample
    classes: Labels
    looks: dict[str, str]  # what each reference to check looks like, by its id
    held_out: Verdicts | None  # where the validation kept each row's
    are_readings: bool

    @staticmethod
    def of(found: Classification, dataset: Dataset, seed: int) -> "References":
        validation, batches = found.validation, dataset.reference()
        checks = references_to_check(validation, found.faults)
        ranks = {name: rank for rank, name in enumerate(checks)}

        def ranked(batch: Batch) -> tuple[Batch, Floats]:
            places = batch.ids.cast(str).replace_strict(ranks, default=None, return_dtype=pl.Int64)
            return batch, places.cast(float).fill_null(np.inf).to_numpy()

        if validation is None or validation.verdicts is None:
            sample, held_out = sampled(map(ranked, batches), seed), None
        else:
            # Rows that share an id are numbered, as in the list to check.
            batch = next(batches)
            names = pl.Series(told_apart(batch.ids, np.arange(len(batch))))
            sample = sampled([ranked(replace(batch, ids=names))], seed)
            rows = batch.position.searchsorted(sample.positions)
            held_out = Verdicts._make(column[rows] for column in validation.verdicts)
        looks = {name: row["looks"] for name, row in checks.items()}
        are_readings = bool(validation and validation.readings)
        return References(sample, found.fitted.model.classes, looks, held_out, are_readings)

    def words(self, row: int) -> tuple[str, str]:
        """A row's role, and its verdict in sentences."""
        label, held_out = self.sample.labels[row], self.held_out
        role, text = f"reference of {label}", ""
        if held_out is not None and not held_out.is_tested[row]:
            text = "It was not tested: it was set aside, or its class has no other sample. "
        elif held_out is not None:
            likeliest = self.classes[held_out.nearest[row]]
            typical = chance(held_out.typicality[row])
            text = f"Held out, its likeliest class is {likeliest} (typicality {typical}). "
            if held_out.nearest[row] != held_out.codes[row]:
                role += f", taken for {likeliest}"
                text += f"Its typicality for {label} is {chance(held_out.own_typicality[row])}. "
        if look := self.looks.get(self.sample.names[row]):
            role += f", {look}"
        return role, f"{text}The table compares it with {label}."

    def sections(self, leads: bool) -> list[Section]:
        """The table of references: first those to check, then the wrong, then the unsettled."""
        if (held_out := self.held_out) is None:
            return []
        sample, is_tested = self.sample, held_out.is_tested
        word, is_wrong = "wrong", is_tested & (held_out.nearest != held_out.codes)
        if len(self.classes) == 1:
            word, is_wrong = "rejected", is_tested & (held_out.assigned < 0)
        rows, ids = [], sample.ids
        for row in np.lexsort(
            (held_out.own_typicality, held_out.is_sure, ~is_wrong, sample.urgency)
        ):
            look, likeliest = self.looks.get(ids[row].name, ""), self.classes[held_out.nearest[row]]
            verdict = Verdict("right", Level.CAUTION if look else Level.GOOD, look)
            if is_wrong[row]:
                verdict = Verdict(word, Level.SERIOUS, look)
            elif not is_tested[row]:
                verdict, likeliest = Verdict("untested", Level.NOTE), ""
            elif not held_out.is_sure[row]:
                verdict = Verdict("right but unsettled", Level.CAUTION, look)
            typicality = chance(held_out.own_typicality[row])
            rows.append([ids[row], verdict, sample.labels[row], str(likeliest), typicality])
        header = ["id", "verdict", "label", "likeliest", "typicality for its label"]
        parts: list[Part] = [Table(header, rows, sample.total - len(rows), "references", "label")]
        if self.are_readings:
            parts.append("Each reading is judged alone here. The answer counts whole samples.")
        return [Section("References, held out", parts, leads)]


def _unknown_words(found: Assignment) -> Iterator[tuple[str, str]]:
    """Each unknown's role, and its verdict in sentences."""
    columns = found.kind_codes, found.answer, found.nearest, found.assigned, found.probability
    for kind, answer, likeliest, first, probability in zip(*columns, strict=True):
        text = "It has no usable value."
        if kind in (AnswerKind.CLEAR, AnswerKind.BORDERLINE):
            text = (
                "It fits "
                f"{likeliest}{'' if kind == AnswerKind.CLEAR else ', but is unusual for it'}."
            )
        elif kind == AnswerKind.UNSETTLED:
            but = "" if first == likeliest else f", but that is ruled out, and {first} is not"
            text = f"It is not settled. {likeliest} is likeliest{but}."
        elif kind == AnswerKind.NONE:
            text = f"It fits no class. The likeliest is {likeliest}."
            if len(found.classes) > 1 and probability >= SURE:
                text += " Its probability is high only because the other classes are farther still."
        yield f"unknown, {answer or 'without values'}", text


def _candidates(found: Assignment, row: int) -> list[Table]:
    """The candidates, and the likeliest of the other classes."""
    if found.nearest_codes[row] < 0:
        return []
    order = np.argsort(-found.evidence.scores[row], kind="stable")
    rows, listed = found.ranked_candidates
    states = np.where(found.is_candidate[row], "unlikely", "ruled out")
    states[listed[slice(*rows.searchsorted([row, row + 1]))]] = "yes"
    order = order[(states[order] == "yes") | (np.arange(len(order)) < LEAST_CANDIDATES)]
    # The panels of thousands of rows would otherwise each list hundreds of classes.
    codes = order[: max(LEAST_CANDIDATES, MOST_CANDIDATES // len(found.values))]
    columns = {
        "class": map(str, found.classes[codes]),
        "probability": map(chance, found.probabilities[row, codes].tolist()),
        "typicality": map(chance, found.typicalities[row, codes].tolist()),
        "candidate": states[codes].tolist(),
    }
    if not found.model.has_probabilities or len(found.classes) == 1:
        del columns["probability"]
    return [Table.of(columns, len(order) - len(codes))]


def sample_accounts(samples: Unknowns | None) -> dict[str, Section]:
    """The verdict on each sample of several readings, with its candidates."""
    if samples is None or (listed := samples.listed) is None:
        return {}
    texts = enumerate(zip(samples.ids, (text for _, text in _unknown_words(listed)), strict=True))
    return {name: Section(name, [text, *_candidates(listed, at)]) for at, (name, text) in texts}


def classification_scene(
    found: Classification, references: References | None
) -> tuple[Scene, Floats, Integers]:
    """The scene, its rows' transformed values, and their class codes.

    References come first, with their own classes. Unknowns follow, with their likeliest.
    """
    model, unknowns, listed = found.fitted.model, found.unknowns, found.unknowns.listed
    ids, words, parts, remark = [], [], [], ""
    if references is not None:
        sample = references.sample
        values, codes = found.fitted.transformed(sample.measured), codes_of(model, sample.labels)
        ids, words, remark = sample.ids, [*map(references.words, range(len(codes)))], sample.remark
        parts.append((sample.labels, sample.measured, values, codes, sample.urgency))
    first_unknown = len(ids)
    if listed is not None and unknowns.measured is not None:
        rows, codes = np.arange(len(listed.values)), listed.nearest_codes
        ids += row_ids(unknowns)
        words += _unknown_words(listed)
        # Far out, every typicality is 0, and the distance still orders the rows.
        worst = listed.typicality - listed.evidence.squares[rows, codes] / 1e300
        urgency = np.where(listed.verdict == "none", worst, np.inf)
        parts.append((np.full(len(rows), None), unknowns.measured, listed.values, codes, urgency))
        if len(rows) < unknowns.count:
            remark += f" Of the {unknowns.count:,} unknowns, {len(rows):,} are drawn."
    labels, measured, values, codes, urgency = map(np.concatenate, zip(*parts, strict=True))

    def verdict(row: int) -> list[str | Table]:
        if listed is None or row < first_unknown:
            return [words[row][1]]
        return [words[row][1], *_candidates(listed, row - first_unknown)]

    def draw_profile(row: int) -> Picture | None:
        name, label = ids[row], model.classes[codes[row]]
        caption = f"{name} against {label}, in each variable."
        if name.is_unknown and np.isfinite(urgency[row]):
            caption = f"Why the unknown {name} does not fit {label}, its likeliest class."
        draw = partial(profile, model, values[row], name=name, against=label)
        return Picture(caption, draw, f"profile {name}") if codes[row] >= 0 else None

    matches = np.full(len(ids), None)
    if listed is not None:
        matches[first_unknown:] = np.where(listed.is_sure, listed.nearest.astype(str), matches[:1])
    scene = Scene(
        ids,
        labels,
        found.fitted.features or model.moments.names,
        measured,
        [role for role, _ in words],
        urgency,
        verdict=verdict,
        contributions=class_contributions(model, labels, measured, values, codes),
        draw_profile=draw_profile,
        matches=matches,
        noun="class",
        kind="references to check",
        remark=remark,
    )
    return scene, values, codes
