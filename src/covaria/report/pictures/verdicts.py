"""The rows of a classification as a scene: what each was taken for, and why."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from covaria.core.types import Floats, Integers, Labels
from covaria.core.wording import count_of
from covaria.fitting.assignment import SURE, Assignment, assign
from covaria.fitting.tally import Verdicts
from covaria.models.classifier import Classifier
from covaria.report.document import RowId, Section, Table, chance
from covaria.report.figures import Picture
from covaria.report.pictures.sample import Sample, sampled
from covaria.report.pictures.scene import Reasons, Scene, medians
from covaria.report.plots import classes
from covaria.report.summaries.classify_summary import Classification, row_ids
from covaria.tables.batches import Batch
from covaria.tables.dataset import Dataset


def codes_of(model: Classifier, labels: Labels) -> Integers:
    """-1 for a row of no class that the model knows."""
    codes = {str(label): code for code, label in enumerate(model.classes)}
    return np.array([-1 if label is None else codes.get(str(label), -1) for label in labels], int)


def class_reasons(
    model: Classifier, labels: Labels, measured: Floats, values: Floats, codes: Integers
) -> Reasons:
    """Each row against its class in `codes`, or where that is -1 against the nearest."""
    own, codes = codes_of(model, labels), codes.copy()
    if (open_ := codes < 0).any():
        codes[open_] = assign(model, values[open_], 0).nearest_codes
    deviations = classes.own_deviations(model, values, codes)
    usual, heading = None, "class median"
    if (own >= 0).any():
        by_class = np.full((len(model.classes) + 1, measured.shape[1]), np.nan)
        for code in np.unique(own[own >= 0]):
            by_class[code] = medians(measured[own == code])
        usual = by_class[codes]
    elif np.array_equal(measured, values, equal_nan=True):
        usual, heading = model.moments.means[codes], "class mean"
    parts = model.contributions(values, codes)
    return Reasons(model.moments.names, deviations, parts, usual, heading)


def drawn_references(
    found: Classification, dataset: Dataset, seed: int
) -> tuple[Sample, Verdicts | None]:
    """With their held-out verdicts, where the validation kept each row's."""
    validation = found.validation
    held_out = None if validation is None else validation.verdicts
    if held_out is None:
        worst = {
            name: each.typicality for name, each in (validation.suspects if validation else ())
        }

        def suspected(batch: Batch) -> Floats:
            names = batch.ids.cast(str)
            return np.asarray(names.replace_strict(worst, default=np.inf, return_dtype=pl.Float64))

        return sampled(dataset.reference(), seed, suspected), None
    batch = next(dataset.reference())
    failed = (held_out.nearest != held_out.codes) | (held_out.own_typicality < found.alpha)
    failed &= held_out.is_tested
    urgency = np.where(failed, np.nan_to_num(held_out.own_typicality, nan=1), np.inf)
    sample = sampled([batch], seed, lambda _: urgency)
    rows = batch.position.searchsorted(sample.positions)
    return sample, Verdicts._make(column[rows] for column in held_out)


def _reference_verdicts(
    model: Classifier, verdicts: Verdicts, alpha: float, is_held_out: bool
) -> Iterator[tuple[str, str]]:
    opening = "Held out of the fit, it" if is_held_out else "By the model that was fitted to it, it"
    for code, nearest, own in zip(
        verdicts.codes,
        np.where(verdicts.is_tested, verdicts.nearest, -1),
        verdicts.own_typicality,
        strict=True,
    ):
        label, other = model.classes[code], model.classes[nearest]
        role, text = f"reference of {label}", f"{opening} fits its own class."
        if nearest < 0:
            text = "It was not tested: its values were set aside, or its class has no other sample."
        elif nearest != code:
            role, text = f"{role}, taken for {other}", f"{opening} is nearer to {other}."
        elif own < alpha:
            role, text = f"{role}, a misfit", f"{opening} is nearest to {label}, but too far out."
        if not np.isnan(own):
            text += f" Its typicality for {label} is {chance(own).text}."
        yield role, f"{text} The table compares it with {label}."


def _unknown_verdicts(found: Assignment) -> Iterator[tuple[str, str]]:
    has_odds = found.model.has_probabilities and len(found.classes) > 1
    columns = found.verdict, found.nearest, found.runner_up, found.probability, found.typicality
    for verdict, nearest, rival, probability, typicality, is_borderline in zip(
        *columns, found.borderline, strict=True
    ):
        role, text = {
            "one": (f"fits {nearest}", f"It fits {nearest}."),
            "several": (f"{nearest} or another", f"It fits {nearest}, but may be of {rival}."),
            "none": ("fits no class", f"It fits no class. The nearest is {nearest}."),
            None: ("without values", "It has no usable value."),
        }[verdict]
        if verdict is not None:
            odds = f" and its probability {chance(probability).text}" * has_odds
            text += f" For {nearest}, its typicality is {chance(typicality).text}{odds}."
        if verdict == "none" and has_odds and probability >= SURE:
            text += " That is high only because the other classes are farther still."
        yield f"unknown, {role}", text + " The verdict is borderline." * bool(is_borderline)


def classification_scene(
    found: Classification, sample: Sample | None, held_out: Verdicts | None
) -> tuple[Scene, Floats]:
    """The references and then the unknowns, and their values as the model takes them."""
    model, unknowns = found.fitted.model, found.unknowns
    ids: list[RowId] = []
    words: list[tuple[str, str]] = []
    parts, remark = [], ""
    if sample is not None:
        values, codes = found.fitted.transformed(sample.measured), codes_of(model, sample.labels)
        verdicts = held_out
        if verdicts is None:
            judged = assign(model, values, found.alpha)
            own = judged.evidence.typicality(np.arange(len(codes)), codes)
            verdicts = Verdicts.blank(codes)._replace(
                nearest=judged.nearest_codes,
                typicality=judged.typicality,
                own_typicality=own,
                is_tested=judged.nearest_codes >= 0,
            )
        ids, remark = sample.ids, sample.remark
        words += _reference_verdicts(model, verdicts, found.alpha, held_out is not None)
        parts.append((sample.labels, sample.measured, values, codes, sample.urgency))
    if (listed := unknowns.listed) is not None and unknowns.measured is not None:
        ids += row_ids(unknowns)
        words += _unknown_verdicts(listed)
        # Far out, every typicality is 0, and the distance still orders the rows.
        far = listed.evidence.squares[np.arange(len(listed.values)), listed.nearest_codes]
        urgency = np.where(listed.typicality < found.alpha, listed.typicality - far / 1e300, np.inf)
        labels = np.full(len(urgency), None)
        parts.append((labels, unknowns.measured, listed.values, listed.nearest_codes, urgency))
        if len(labels) < unknowns.count:
            remark += f" Of the {unknowns.count:,} unknowns, {len(labels):,} are drawn."
    labels, measured, values, codes, urgency = map(np.concatenate, zip(*parts, strict=True))

    def draw_profile(row: int) -> Picture | None:
        if codes[row] < 0:
            return None
        name, label = ids[row], model.classes[codes[row]]
        caption = f"{name} against {label}, column by column."
        if np.isfinite(urgency[row]):
            caption = f"Why {name} does not fit {label}."
            caption += " A column inside the band can still be out of step with the others."
        draw = partial(classes.profile, model, values[row], name=name, against=label)
        return Picture(caption, draw, f"profile {name}")

    return Scene(
        ids,
        labels,
        found.fitted.features or model.moments.names,
        measured,
        [role for role, _ in words],
        urgency,
        verdicts=[verdict for _, verdict in words],
        reasons=class_reasons(model, labels, measured, values, codes),
        draw_profile=draw_profile,
        kind="wrong and misfit references",
        remark=remark,
    ), values


def failed_references(
    model: Classifier, scene: Scene, sample: Sample, held_out: Verdicts, alpha: float
) -> Section:
    title = "Wrong and misfit references"
    if not sample.urgent:
        text = "There are none: held out, every reference that could be tested fits its own class."
        return Section(title, [text])

    def line(row: int) -> list[object]:
        nearest, own = str(model.classes[held_out.nearest[row]]), held_out.own_typicality[row]
        taken = f"none (nearest: {nearest})" if held_out.typicality[row] < alpha else nearest
        reason = scene.blamed(row) if own < alpha else ""
        return [scene.ids[row], taken, scene.labels[row], chance(own), reason]

    rows = [line(row) for row in scene.worst_first() if not scene.ids[row].is_unknown]
    text = (
        f"Held out, {sample.urgent:,} of {count_of(sample.total, 'reference')} "
        f"{'was' if sample.urgent == 1 else 'were'} nearest to another class, or fitted none."
    )
    header = ["id", "taken for", "label", "typicality for its label", "outside by"]
    return Section(title, [text, Table(header, rows, sample.urgent - len(rows))])
