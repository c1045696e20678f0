"""A table's column names and units, and how the headers of two tables are merged."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from covaria.core.errors import InputError, listing
from covaria.tables import hints, names, units


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    numeric: frozenset[str] = frozenset()  # Judged from the first rows.
    units: Mapping[str, str] = field(default_factory=dict)  # Those that are stated.
    set_aside: Mapping[str, str] = field(default_factory=dict)  # Excluded by metadata, and why.
    axis_units: tuple[str, ...] = ()  # Of spectra: the x unit, the y unit and the y scale.
    line: int | None = field(default=None, compare=False)  # The header's line in the file.

    @classmethod
    def of(
        cls, cells: Sequence[str], numeric: Collection[int], stated: Sequence[str] = ()
    ) -> "Header":
        """From the header's cells, the numeric columns' indices, and any row of units."""
        columns = names.column_names(cells)
        found = {name: unit for name in columns if (unit := units.split_name(name)[1])}
        found |= {name: unit for name, unit in zip(columns, stated, strict=False) if unit}
        return cls(columns, frozenset(columns[i] for i in numeric if i < len(columns)), found)

    def setting_aside(self, columns: Iterable[str], reason: str) -> "Header":
        return replace(self, set_aside={**self.set_aside, **dict.fromkeys(columns, reason)})

    def with_text(self, *columns: str) -> "Header":
        return replace(self, names=tuple(dict.fromkeys([*self.names, *columns])))

    def joined(self, other: "Header", where: str) -> "Header":
        """The union of the columns. Raises InputError unless `other` continues the same table."""
        if other == self:
            return self
        if fault := self.conflict(other):
            raise InputError(f"{where} {fault} Give the same columns the same names throughout.")
        own = {theirs: mine for mine, theirs in names.match(self.names, other.names).items()}
        return Header(
            self.names + tuple(name for name in other.names if name not in own),
            self.numeric | {own.get(name, name) for name in other.numeric},
            {**{own.get(name, name): unit for name, unit in other.units.items()}, **self.units},
            {**other.set_aside, **self.set_aside},
        )

    def conflict(self, other: "Header") -> str | None:
        """Why `other` cannot continue this table, or None.

        Either may have extra columns. If both do, a column may have been renamed.
        """
        shared = names.match(self.names, other.names)
        lacks = [name for name in self._measurements() if name not in shared]
        taken = set(shared.values())
        adds = [name for name in other._measurements() if name not in taken]
        # Instruments may list only the elements that they detected.
        is_renamed = lacks and adds and not all(map(hints.element_of, lacks + adds))
        is_shifted = self.is_bare and len(self.names) != len(other.names)
        is_apart = lacks and len(lacks) == len(self._measurements())
        if is_renamed or is_shifted or is_apart:
            instead = f", but {listing(adds)}" if adds else ""
            return f"has no column {listing(lacks or adds)}{instead}, unlike the table before it."
        return None

    @cached_property
    def numeric_indices(self) -> list[int]:
        return [index for index, name in enumerate(self.names) if name in self.numeric]

    @property
    def is_bare(self) -> bool:
        """Whether the table has no header, so that its columns are matched by position."""
        return all(map(names.is_unnamed, self.names))

    def _measurements(self) -> list[str]:
        numeric = [name for name in self.names if name in self.numeric]
        return [name for name in numeric if not names.is_unnamed(name)] or numeric
