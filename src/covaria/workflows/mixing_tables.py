"""The sources and the mixtures of `unmix`, from a table of samples or from one of means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from covaria.core.errors import InputError, listing
from covaria.core.types import Integers
from covaria.core.wording import Option
from covaria.fitting.sources import HeldRows, Source
from covaria.models.pipeline import Fitted, references
from covaria.models.unmixing.model import MixingModel
from covaria.tables import names
from covaria.tables.dataset import Batch, Dataset, Preparation, Selection, open_dataset
from covaria.tables.labelling import find_label, label_names
from covaria.tables.notes import Notes
from covaria.tables.table import open_table
from covaria.tables.unknowns import UnknownRows, read_unknowns
from covaria.workflows.isotopes import CONTENT, contents_in, contents_of
from covaria.workflows.source import TableRows
from covaria.workflows.summarised_sources import (
    Offsets,
    Statistics,
    keys_of_rows,
    simulated,
    stem_of,
)

if TYPE_CHECKING:
    from covaria.workflows.unmix import Unmix

Models = Mapping[str | None, MixingModel]  # for each place, or under None for all


@dataclass(frozen=True, eq=False)
class MixingTables:
    dataset: Dataset
    preparation: Preparation  # of the tracers
    samples: Source  # of the sources, real or simulated
    origin: Integers | None  # each sample's row among the references, unless they are streamed
    mixtures: list[Batch]
    contents: dict[str, str]  # the column of each ratio's content
    place: str | None  # the column by which the sources may differ
    table: TableRows | None = None  # where it is one of samples
    unknown: UnknownRows | None = None  # where it is one of means

    @property
    def unknown_notes(self) -> Notes | None:
        return self.unknown.notes if self.unknown else self.dataset.unknown_notes

    def notes(self, parent: str | None) -> Notes:
        """The notes on the table, with the role of each extra column."""
        notes = self.dataset.notes
        roles = dict.fromkeys(self.contents.values(), "a content, which weights a ratio")
        groups = names.match([self.place or "", parent or ""], notes.header.names).values()
        roles |= dict.fromkeys(groups, "a grouping of the rows")
        return replace(notes, reasons={n: roles.get(n, why) for n, why in notes.reasons.items()})

    def models(self, fitted: Fitted[MixingModel], offsets: Offsets | None, seed: int) -> Models:
        """A model for each place. A reference without a place is used for all of them."""
        if not (self.contents or self.place or offsets):
            return {None: fitted.model}
        if (origin := self.origin) is None or self.samples.held is None:
            raise InputError("Contents, offsets and places need references that fit in memory.")
        batch, columns = next(self.dataset.reference()), [*self.contents.values()]
        rows = references(fitted.transforms, self.samples.held)
        features = *self.preparation.features, *columns
        places = batch.text(self.place or "").to_numpy()[origin]
        wanted = {place for each in self.mixtures for place in each.text(self.place or "")}
        if self.table and wanted.isdisjoint(filter(None, places)):
            places[:] = None  # The references are from elsewhere than the mixtures.
        contents = contents_in(batch, columns, self.preparation.codes)[origin]
        ratios = map(self.preparation.features.index, self.contents)
        method = replace(fitted.model.method, ratios=(*ratios,))
        models = {}
        for place in [*dict.fromkeys(filter(None, places))] or [None]:
            here = np.flatnonzero(
                ((places == place) | ~places.astype(bool)) & (rows.frequencies > 0)
            )
            own = rows.take(here).present()
            own = offsets.added_to(own, place, seed) if offsets else own
            own = replace(own, values=np.hstack([own.values, contents[here]]), features=features)
            try:
                models[place] = method.fit_rows(own)
            except InputError as error:
                raise InputError(f"Where {self.place} is {place!r}: {error}") from None
        return models


def read_samples(job: "Unmix") -> MixingTables:
    # A place or a parent makes rows alike, but is not a specimen or a run.
    with job.read(groupings=[job.by or "", job.parent or ""]) as table:
        notes = table.dataset.notes
        contents = contents_of(notes.features, notes.header.names, job.contents)
        groups = names.match([job.by or "", job.parent or ""], notes.header.names)
        aside = {*groups.values(), *(name for name in contents.values() if stem_of(name, CONTENT))}
        if aside.intersection(notes.features):
            tracers = [name for name in notes.features if name not in aside]
            table = replace(table, dataset=table.dataset.using(tracers))
    dataset, samples = table.dataset, table
    mixtures, held, origin = [*dataset.unknowns()], samples.held, None
    source: Source = samples
    if held is not None:
        # With no other unknowns, a class of one sample is treated as the mixture.
        is_lone, origin = np.bincount(held.codes)[held.codes] == 1, np.arange(len(held))
        if not any(map(len, mixtures)) and is_lone.any() and not is_lone.all():
            mixtures, origin = [next(dataset.reference()).filter(is_lone)], origin[~is_lone]
            source = HeldRows(held.take(origin).present())
    read = dataset, dataset.preparation, source, origin, mixtures, contents
    return MixingTables(*read, groups.get(job.by or ""), table)


def read_means(job: "Unmix") -> MixingTables | None:
    """Read a table of source means. None if it holds samples, even with their own deviations."""
    assert job.label is not None
    if job.labels or str(job.table[0].source) == "-":  # Standard input cannot be read twice.
        return None
    table = open_table(job.table, job.options, label_names(job.label))
    means, deviations, count = Statistics.of(table.names)
    if not means:
        return None
    unknown, elsewhere = job.study.used("unknown"), job.options.elsewhere()
    theirs = open_table(unknown, elsewhere).names if unknown else ()
    (table, label), numbers = find_label(table, job.label), {*means.values(), *deviations.values()}
    others = [name for name in table.names if name not in (label, count, *numbers)]
    # Samples would have the same columns as the mixtures.
    is_marked = any(stem != name for stem, name in means.items())
    is_proved = is_marked and not names.match(means.values(), theirs)
    shared = [*names.match([job.by or "", *theirs], others).values()]
    if not (keys := keys_of_rows(table, label, count, shared + others if is_proved else shared)):
        return None
    if count is None:
        raise InputError(
            f"{table.where} has each source's means and deviations, but not its number of samples. "
            "Add those in a column called n."
        )
    # The mixtures may call a tracer as its means are called, such as mean_Sr.
    own = {stem: name if name in theirs else stem for stem, name in means.items()}
    stems = _chosen(job, means, deviations, table.names)
    if unknown and not (stems := [s for s in stems if names.match([own[s]], theirs)]):
        raise InputError(f"The mixtures have none of the tracers, {listing(means)}.")
    columns = [*(each[stem] for each in (means, deviations) for stem in stems), count]
    selection = Selection(label, columns, classes=job.classes)
    dataset = open_dataset(job.table, selection, job.options)
    job.watcher.opened(dataset.every_row, list)
    batch, tracers = next(dataset.reference()), [own[stem] for stem in stems]
    is_lone = batch.values[:, -1] == 1
    rows, origin = simulated(batch.filter(~is_lone), tracers, job.seed)
    width, whole = len(tracers), dataset.preparation
    preparation = replace(whole, features=(*tracers,), substitutes=whole.substitutes[:width])
    preparation = replace(preparation, units=whole.units[:width])
    given = read_unknowns(unknown, preparation, elsewhere, job.named("id")) if unknown else None
    inside = [*dataset.unknowns(), *([batch.filter(is_lone)] if is_lone.any() else [])]
    mixtures = [*(replace(each, values=each.values[:, :width]) for each in inside), *(given or ())]
    named = {name: name for name in others} | {own[stem]: means[stem] for stem in means}
    contents = contents_of(tracers, [*named], job.contents)
    contents = {ratio: named[name] for ratio, name in contents.items()}
    read = dataset, preparation, HeldRows(rows), np.flatnonzero(~is_lone)[origin], mixtures
    return MixingTables(*read, contents, keys[1] if keys[1:] else None, unknown=given)


def _chosen(
    job: "Unmix", means: dict[str, str], deviations: dict[str, str], columns: Sequence[str]
) -> list[str]:
    """The tracers that `columns` and `ignore` leave. Each is named as itself or by a column."""
    stems = {name: stem for stem in means for name in (stem, means[stem], deviations[stem])}
    found = names.match([*job.columns, *job.ignore], [*stems, *columns])
    if absent := [name for name in (*job.columns, *job.ignore) if name not in found]:
        raise InputError(f"The tracers are {listing(means)}, and not {listing(absent)}.")
    wanted, ignored = ({stems.get(found[n]) for n in each} for each in (job.columns, job.ignore))
    chosen = [stem for stem in means if stem in (wanted or means) and stem not in ignored]
    if not chosen:
        raise InputError(f"No tracer is left. Check {Option('columns')} and {Option('ignore')}.")
    return chosen
