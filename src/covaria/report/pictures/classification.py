"""The pictures of a classification."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from covaria.core.types import Flags, Floats
from covaria.fitting.assignment import BORDERLINE, AnswerKind
from covaria.fitting.tally import NEAREST, TRUE
from covaria.models.auto.model import AutoModel
from covaria.models.classifier import Classifier
from covaria.models.incomplete import Completer
from covaria.models.lda import LDAMethod, LinearModel
from covaria.models.pca.components import PCAMethod, PrincipalComponents
from covaria.models.pca.limits import worth_keeping
from covaria.models.prototypes.model import PrototypeModel
from covaria.report.figures import Picture
from covaria.report.pictures.measurements import measured_pictures, score_pictures
from covaria.report.pictures.scene import Gallery, Scene
from covaria.report.pictures.verdicts import References, classification_scene, sample_accounts
from covaria.report.plots import classes
from covaria.report.plots.cloud import MOST_ELLIPSES, UNBOUNDED, scatter
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.style import LIMIT_LINE
from covaria.report.summaries.classify_summary import Classification
from covaria.report.summaries.referee import referee_sections
from covaria.tables.dataset import Dataset

PROFILES = 2


def classification_gallery(
    found: Classification, dataset: Dataset | None = None, seed: int = 0
) -> Gallery:
    """Without the `dataset` of the references, only the unknowns are drawn."""
    model = found.fitted.model
    references = References.of(found, dataset, seed) if dataset else None
    scene, values, codes = classification_scene(found, references)
    measuring, remark = model, ""  # the model that gives the typicality
    rescale: Callable[[Floats], Floats] = np.asarray
    if isinstance(model, AutoModel):
        measuring, rescale = model.description, model.scales.apply
        remark = "" if model.scales.is_plain else f" The axes use {model.scales.in_words()}."
    method: Any = LDAMethod("equal") if len(model.classes) > 1 else PCAMethod(scale=True)
    axes = method.fit_moments(measuring.moments)
    scene = scene.on_axes(found.fitted, axes, rescale)
    shown = model if isinstance(model, PrototypeModel) and len(model.classes) > 1 else axes
    pictures = [*score_pictures(scene, shown, rescale(values), remark)] if references else []
    if len(model.classes) > 1:
        pair, why, is_doubted = _rivals(found, axes)
        close_up = np.isin(codes, pair), "{} and {}, {}".format(*model.classes[pair], why)
        pictures += measured_pictures(scene, found.deciding, close_up if is_doubted else None)
        pictures += _between_classes(found, axes, scene, values, pair, close_up)
    else:
        within = _score_shares(measuring, axes, rescale(values))
        pictures = [_acceptance(found, scene, values, within), *pictures, *measured_pictures(scene)]
    misfits = [name for name in scene.worst_first() if name.is_unknown]
    pictures += filter(None, map(scene.profile, misfits[:PROFILES]))
    sections = references.sections(leads=not found.unknowns.count) if references else []
    sections += referee_sections(model, dataset.reference() if dataset else ())
    return Gallery(pictures, scene, sections, sample_accounts(found.samples))


def _score_shares(model: Classifier, pca: PrincipalComponents, values: Floats) -> Floats:
    """The share of each row's squared distance that lies within the class's main components."""
    kept, scales = worth_keeping(pca), 1.0 if pca.scales is None else pca.scales
    values = Completer(model.moments).completed(values)
    nearest = pca.moments.mean + kept.transform(values) @ kept.components * scales
    within, whole = (model.mahalanobis(each)[:, 0] for each in (nearest, values))
    return np.asarray((within / whole.clip(1e-300)).clip(0, 1))


def _acceptance(found: Classification, scene: Scene, values: Floats, within: Floats) -> Picture:
    """DD-SIMCA's plot (Pomerantsev and Rodionova 2014), with the limits that gave the answers."""
    model, alpha = found.fitted.model, found.alpha

    def draw(ax: Axes) -> None:
        drawing = Drawing(ax)
        distances, (limit,) = classes.distances_and_limits(model, values, alpha)
        squares = distances[:, 0] ** 2
        parts = np.column_stack([within, 1 - within]) * squares[:, None]
        inside = parts[squares <= limit**2]
        usual = np.maximum(inside.sum(axis=0) / max(len(inside), 1), 0.01 * min(limit**2, 1e3))
        scatter(drawing, scene.cloud.at(np.log1p(parts / usual)), bounds=UNBOUNDED)
        shares = np.sin(np.linspace(0, np.pi / 2, 200)) ** 2
        for level, dashes in {max(alpha, BORDERLINE): ":", alpha: "--"}.items():
            edge = model.laws(model.moments.mean[None]).limits(level).item()
            curve = np.log1p(edge * np.column_stack([shares, 1 - shares]) / usual).T
            style: dict[str, Any] = LIMIT_LINE | {"linestyle": dashes}
            ax.plot(*curve, **style)
            drawing.key(f"typicality {level:g}", **style)
            drawing.note(f"typicality {level:g}", *curve)
        drawing.finish("Score distance, log(1 + h/h0)", "Orthogonal distance, log(1 + q/q0)")

    caption = (
        f"Acceptance plot, as in DD-SIMCA: the squared distance from {model.classes[0]} within its "
        "main components (h) and off them (q), over the means of the accepted samples. Unknowns "
        "beyond the dashed limit are rejected. References lie nearer than new samples do."
    )
    return scene.picture("acceptance", caption, draw)


def _between_classes(
    found: Classification,
    lda: LinearModel,
    scene: Scene,
    values: Floats,
    pair: list[int],
    close_up: tuple[Flags, str],
) -> Iterator[Picture]:
    """`close_up` is a mask of the rows of the `pair` of classes, and their description."""
    model, cloud = found.fitted.model, scene.cloud.at(values)
    if found.validation is not None and len(model.classes) <= classes.MOST_CONFUSED:
        caption = (
            "The first class in each reference's answer when it was held out. The "
            "deeper a cell's colour, the greater its share of the true class."
        )
        yield Picture(caption, partial(classes.confusion, found.validation.tally), "confusion")
    # With many columns, training rows lie much nearer their class than new ones, which misleads.
    is_shown = close_up[0] & (lda.is_textbook | (cloud.codes < 0))
    if is_shown.any():
        first, second = model.classes[pair].tolist()
        whose = "samples" if lda.is_textbook else "unknowns"
        caption = (
            f"Mahalanobis distances to {close_up[1]}. Only their {whose} are drawn. "
            "Beyond a dashed limit, that class is ruled out."
        )
        arguments = model, cloud[is_shown], None, first, second
        draw = partial(classes.distances, *arguments, alpha=found.alpha)
        yield scene.picture("distances", caption, draw)
    if model.moments.width == 2 and 0 < len(cloud.classes) <= MOST_ELLIPSES:
        filled = cloud.at(Completer(model.moments).completed(values))
        caption = "Each tint shows where its class is the likeliest."
        yield scene.picture("regions", caption, partial(classes.regions, model, filled, None))


def _rivals(found: Classification, lda: LinearModel) -> tuple[list[int], str, bool]:
    """The two classes that it matters most to tell apart, why, and whether any is in doubt."""
    doubts = []
    if (listed := found.unknowns.listed) is not None:
        both = np.column_stack([listed.nearest_codes, listed.runner_up_codes])
        why = "between which most unknowns are unsettled ({:,})"
        doubts.append((both, listed.kind_codes == AnswerKind.UNSETTLED, why))
    if found.validation is not None:
        tally = found.validation.tally
        both = tally.outcomes[:, [TRUE, NEAREST]]
        why = "whose references are mistaken for each other most often ({:,})"
        doubts.append((both, tally.tested * (both[:, 0] != both[:, 1]), why))
    for both, weights, why in doubts:
        if weights.any():
            pairs, pair_of = np.unique(np.sort(both), axis=0, return_inverse=True)
            counts = np.bincount(pair_of.ravel(), weights)
            return pairs[counts.argmax()].tolist(), why.format(int(counts.max())), True
    code, which = int(lda.moments.counts.argmax()), "the largest class"
    if found.unknowns.count:
        code, which = int(found.unknowns.nearest_counts.argmax()), "most unknowns' likeliest class"
    gaps = np.linalg.norm(lda.metric.sphered_means - lda.metric.sphered_means[code], axis=1)
    gaps[code] = np.inf
    return [code, int(gaps.argmin())], f"{which} and its closest rival", False
