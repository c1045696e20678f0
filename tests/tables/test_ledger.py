"""A known table, written in a random mix of forms, comes back as itself or is refused."""

import csv
import io
from itertools import groupby

import numpy as np
import pytest
import xlsxwriter

from covaria.core.errors import InputError
from covaria.tables.dataset import Selection, open_dataset
from covaria.tables.ledger import FOUND, REFERENCE, Ledger
from covaria.tables.options import ReadOptions

ELEMENTS = ["Rb", "Sr", "Zr"]
CLASSES = [["North", "South"], ["AA", "Aa"], ["Average", "Poor"], ["N", "SD"], ["Кварц", "Север"]]
SEEDS = range(150)


def test_a_line_without_a_fate_is_a_fault():
    found = Ledger.of("a.csv", "line", FOUND, 3)
    assert (found + Ledger.of("a.csv", "line", REFERENCE, 3)).balanced().count(REFERENCE) == 3
    with pytest.raises(RuntimeError, match="out by 1"):
        (found + Ledger.of("a.csv", "line", REFERENCE, 2)).balanced()


def known_rows(random):
    prefix, classes = random.choice(["s", "#U", "#", "Max "]), CLASSES[random.integers(5)]
    labels = [*np.repeat(classes, random.integers(4, 8, 2)).tolist(), None, None]
    values = random.uniform(20, 200, (len(labels), 3)).round(1)
    values[random.integers(len(labels)), random.integers(3)] = np.nan
    return [
        {"ID": f"{prefix}{index}", "Source": label, **dict(zip(ELEMENTS, row, strict=True))}
        for index, (label, row) in enumerate(zip(labels, values.tolist(), strict=True))
    ]


def block(rows, random, style, is_first):
    """Rows under a header of their own, with what people put between them."""

    def sometimes(share=0.3):
        return random.random() < share

    columns = ["ID", "Source", *ELEMENTS] + ["Notes"] * sometimes()
    columns = random.permutation(columns).tolist() if sometimes() else columns
    percent = {name for name in ELEMENTS if style != "bare" and not is_first and sometimes()}
    units = {name: "%" if name in percent else "ppm" for name in ELEMENTS}

    def cells(row):
        scaled = {n: round(v / 1e4, 8) if n in percent else v for n, v in row.items()}
        return [None if (cell := scaled.get(name)) != cell else cell for name in columns]

    lines = [columns]
    if style == "row":
        lines.append([units.get(name) for name in columns])
    elif style == "name":
        lines = [[f"{name} ({units[name]})" if name in units else name for name in columns]]
    blank, has_summaries = [None] * len(columns), sometimes()
    for label in dict.fromkeys(row["Source"] for row in rows):
        own = [row for row in rows if row["Source"] == label]
        lines += [[random.choice(["Upland", "# second run"]), *blank[1:]]] * sometimes()
        lines += [cells(row | {"Notes": random.choice(["", "Average", "a, b"])}) for row in own]
        values = np.array([[row[name] for name in ELEMENTS] for row in own])
        if has_summaries and len(own) > 2:
            means, spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0, ddof=1)
            for word, summary in (("Mean", means), ("S.D.", spreads)):
                numbers = dict(zip(ELEMENTS, summary.round(2).tolist(), strict=True))
                lines.append(cells({"ID": word, "Source": label, **numbers}))
        lines += [blank] * sometimes()
    return lines


def merge_labels(sheet, lines, left):
    labels = {label for pair in CLASSES for label in pair}
    for column in range(6):
        cells = [line[column] if column < len(line) else None for line in lines]
        for label, run in groupby(range(len(cells)), cells.__getitem__):
            first, *rest = run
            if label in labels and rest:
                sheet.merge_range(first, left + column, rest[-1], left + column, label)


def write(path, lines, random):
    lines = [["Survey of 12 May"], []] * (random.random() < 0.3) + lines
    if random.random() < 0.25:
        with xlsxwriter.Workbook(path.with_suffix(".xlsx"), {"in_memory": True}) as book:
            hidden, sheet = book.add_worksheet(), book.add_worksheet()
            sheet.activate()
            hidden.hide()
            left = int(random.integers(3))
            for index, line in enumerate(lines):
                hidden.write_row(index, 0, lines[-1 - index])
                sheet.write_row(index, left, line)
            merge_labels(sheet, lines, left)
        return
    delimiter = str(random.choice([",", ";", "\t"]))
    if delimiter == ";":
        lines = [
            [str(c).replace(".", ",") if isinstance(c, float) else c for c in n] for n in lines
        ]
    if random.random() < 0.1:  # A cell is lost.
        line = next(line for line in reversed(lines) if line.count(None) < 3)
        del line[random.integers(len(line) - 1)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=random.choice(["\n", "\r\n"])).writerows(
        lines
    )
    encoding = random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1251"])
    path.with_suffix(".csv").write_bytes(text.getvalue().encode(encoding))


def reads_back(seed, folder):
    """Whether the table was read. It fails if another one was."""
    random = np.random.default_rng(seed)
    rows, style = known_rows(random), random.choice(["bare", "row", "name"])
    cuts = sorted(set(random.integers(3, len(rows), random.integers(3)).tolist()))
    parts = [rows[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
    blocks = [block(part, random, style, part is parts[0]) for part in parts]
    files = blocks if random.random() < 0.4 else [[line for lines in blocks for line in lines]]
    folder.mkdir()
    for number, lines in enumerate(files):
        write(folder / str(number), lines, random)
    try:
        data = open_dataset(folder, Selection("Source", id="ID"), ReadOptions())
    except InputError:
        return False
    batch = next(data.every_row())
    assert batch.ids.to_list() == [row["ID"] for row in rows], seed
    assert batch.labels.to_list() == [row["Source"] for row in rows], seed
    elements = [feature[:2] for feature in batch.features]
    assert sorted(elements) == ELEMENTS, seed
    expected = [[row[name] for name in elements] for row in rows]
    np.testing.assert_allclose(batch.values, expected, rtol=1e-9, err_msg=str(seed))
    assert (data.notes.reference_rows, data.notes.unlabelled_rows) == (len(rows) - 2, 2)
    return True


def test_a_table_comes_back_or_is_refused_but_never_changes(tmp_path):
    read = [reads_back(seed, tmp_path / str(seed)) for seed in SEEDS]
    assert np.mean(read) > 0.85
