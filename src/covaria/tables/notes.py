"""What the reader did to a table that its user must be told."""

from collections.abc import Mapping
from dataclasses import dataclass

from covaria.tables.batches import ColumnParts, Losses
from covaria.tables.columns.cells import CODED, LOW
from covaria.tables.columns.facts import Facts
from covaria.tables.columns.features import Features, count_cells


@dataclass(frozen=True)
class Notes:
    rows: int
    reference_rows: int  # Those that are used.
    unlabelled_rows: int
    columns_left_out: dict[str, str]  # The reason for each.
    rows_left_out: int
    ids_left_out: tuple[str, ...]  # The first few.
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
        below_detection=count_cells(facts, chosen, LOW),
        missing_codes=count_cells(facts, chosen, CODED),
        merged_labels=chosen.respell,
        id=parts.id,
        replicates=parts.replicates,
        replicates_detected=detected and parts.replicates is not None,
        skipped=facts.skipped,
    )
