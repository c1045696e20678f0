"""What the reader did to a table that its user must be told."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from covaria.core.errors import InputError, listing
from covaria.core.wording import Option
from covaria.tables.batches import ColumnParts, Losses
from covaria.tables.columns.cells import CODED, LOW
from covaria.tables.columns.facts import Facts
from covaria.tables.columns.features import Features, count_cells
from covaria.tables.columns.labels import merge_spellings


@dataclass(frozen=True)
class Notes:
    rows: int
    reference_rows: int  # Those that are used.
    unlabelled_rows: int
    columns_left_out: dict[str, str]  # The reason for each.
    rows_left_out: int
    ids_left_out: tuple[str, ...]  # The first few.
    columns_to_blame: dict[str, int]  # How many of those rows lack each.
    below_detection: dict[str, int]
    missing_codes: dict[str, int]
    merged_labels: dict[str, str]  # The class that each other spelling joined.
    id: str | None
    replicates: str | None
    replicates_detected: bool
    skipped: tuple[str, ...]  # Totals, notes and sheets that were not read as data.


def make_notes(
    chosen: Features,
    facts: Facts,
    losses: Losses,
    parts: ColumnParts,
    set_aside: Mapping[str, str],
    *,
    detected: bool,
) -> Notes:
    return Notes(
        rows=facts.rows,
        reference_rows=facts.reference_rows - losses.rows,
        unlabelled_rows=facts.rows - facts.reference_rows,
        columns_left_out={**chosen.left_out, **set_aside},
        rows_left_out=losses.rows,
        ids_left_out=losses.ids,
        columns_to_blame=dict(losses.blame.most_common()),
        below_detection=count_cells(facts, chosen, LOW),
        missing_codes=count_cells(facts, chosen, CODED),
        merged_labels=chosen.respell,
        id=parts.id,
        replicates=parts.replicates,
        replicates_detected=detected and parts.replicates is not None,
        skipped=facts.skipped,
    )


def check_losses(facts: Facts, losses: Losses, where: str) -> None:
    """Stop if leaving out the incomplete rows would lose a class, or half of the rows."""
    if not losses.rows:
        return
    respell = merge_spellings(facts.labels)
    kept: Counter[str] = Counter()
    for spelling, count in facts.labels.items():
        kept[respell.get(spelling, spelling)] += count - losses.classes[spelling]
    # A line with a word in the label's column and no value at all is a heading, not a class.
    headings = {k for k, count in losses.blank_classes.items() if count == facts.labels[k] == 1}
    if lost := [name for name, count in kept.items() if not count and name not in headings]:
        harm = f"every row of class {listing(lost)}"
    elif 2 * losses.rows >= facts.reference_rows:
        harm = f"{losses.rows:,} of the {facts.reference_rows:,} reference rows"
    else:
        return
    blame = ", ".join(f"{name!r} ({count:,})" for name, count in losses.blame.most_common(8))
    raise InputError(
        f"{where}: leaving out the incomplete rows would lose {harm}. The values are missing in "
        f"{blame}. Fill them in, or leave those columns out with {Option('ignore')}."
    )
