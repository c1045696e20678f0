"""A picture as a figure of a journal's width, and as files: SVG, PNG and its numbers."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import polars as pl
from matplotlib.backends.backend_agg import FigureCanvasAgg

from covaria.report.document import RowId, Table, cell_value, printable
from covaria.report.methods import literature_of
from covaria.report.plots.drawing import Plate
from covaria.tables.output import PathLike, whole_file, write_results

# Text stays text, so the reader's own fonts draw any script, and an editor can change it.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "covaria", "font.size": 10}
WIDTH, HEIGHT = 170 / 25.4, 115 / 25.4  # inches: two columns of a journal
PRINT_DPI = 300
# Matplotlib's settings are global, so one figure is drawn at a time.
_DRAWING = threading.RLock()
_LISTED = re.compile(r"^(?:Figure|Table) \d+ \(((?:figure|table)-[\w-]+)\)", re.MULTILINE)


@dataclass(frozen=True)
class Picture:
    caption: str
    draw: Callable[..., Any]  # takes `ax`
    name: str = ""  # for its files
    named: Sequence[RowId] = ()  # rows to label where there is room, the most important first
    named_kind: str = ""  # what those are, for the caption
    is_photograph: bool = False  # a dark page leaves it as it is


@contextmanager
def styled() -> Iterator[None]:
    with _DRAWING, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def figure_of(picture: Picture) -> Plate:
    with styled():
        figure = Plate(figsize=(WIDTH, HEIGHT))
        FigureCanvasAgg(figure)  # which keeps one renderer for all that is measured
        figure.named = picture.named
        ax = figure.add_subplot()
        ax.locator_params(nbins=7, steps=[1, 2, 5, 10])
        picture.draw(ax=ax)
    return figure


def caption_of(picture: Picture, figure: Plate) -> tuple[str, str]:
    """The caption with what each mark that was drawn means, and its sentence on rows' names."""
    names = ""
    if count := figure.drawing.named_count:
        some = "" if count == len(picture.named) else f"{count} of "
        names = f"Labels name {some}the {picture.named_kind}."
    return " ".join([picture.caption, *dict.fromkeys(figure.drawing.meanings)]), names


def saved(figure: Plate, kind: str, dpi: int = PRINT_DPI) -> bytes:
    file = io.BytesIO()
    blank = ("Creator", "Date", "Format", "Type") if kind == "svg" else ("Software",)
    with styled():
        figure.savefig(file, format=kind, dpi=dpi, metadata=dict.fromkeys(blank))
    return file.getvalue()


def file_stem(picture: Picture, number: int) -> str:
    return "-".join([f"figure-{number}", *re.findall(r"[^\W_]+", picture.name[:50])])


def numbers_of(figure: Plate) -> pl.DataFrame:
    """What a plot shows, a row for each point. Points drawn at the edge have their true values."""
    ax, parts = figure.drawing.ax, figure.drawing.numbers or [{"series": []}]
    labels = ax.get_xlabel(), ax.get_ylabel()
    x, y = (" ".join(text.replace(r"\$", "$").split()) for text in labels)
    if len({"series", "id", x, y} - {""}) < 4:
        x, y = f"x {x}".strip(), f"y {y}".strip()
    frame = pl.concat(map(pl.DataFrame, parts), how="vertical_relaxed")
    return frame.rename({"x": x, "y": y}, strict=False)


def write_figures(
    pictures: Sequence[Picture],
    tables: Sequence[Table],
    methods: str,
    folder: Path,
    inputs: Sequence[PathLike],
) -> None:
    """Each picture as SVG, PNG and CSV, each table as CSV, the captions and the methods.

    Files that the folder's earlier captions list, and that these do not replace, are removed.
    """
    index = folder / "captions.txt"
    earlier = _LISTED.findall(index.read_text("utf-8", "replace")) if index.is_file() else []
    captions = []
    for number, picture in enumerate(pictures, 1):
        figure, stem = figure_of(picture), file_stem(picture, number)
        for collection in figure.drawing.ax.collections:
            collection.set_rasterized(False)
        for kind in ("png", "svg"):
            with whole_file(folder / f"{stem}.{kind}", inputs) as draft:
                draft.write_bytes(saved(figure, kind))
        write_results([numbers_of(figure)], folder / f"{stem}.csv", inputs)
        caption = " ".join(caption_of(picture, figure))
        captions.append(f"Figure {number} ({stem}). {printable(caption)}".strip())
    for number, table in enumerate(tables, 1):
        write_results([_frame_of(table)], folder / f"table-{table.name}.csv", inputs)
        omitted = f" It omits {table.omitted:,} rows." if table.omitted else ""
        captions.append(f"Table {number} (table-{table.name}).{omitted}")
    texts = {index: captions, folder / "methods.txt": [methods, "", *literature_of(methods)]}
    for path, lines in texts.items():
        with whole_file(path, inputs) as draft:
            draft.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    read = {Path(path).resolve() for path in inputs}
    for stem in {*earlier} - {*_LISTED.findall("\n".join(captions))}:
        for suffix in ("svg", "png", "csv") if stem.startswith("figure") else ("csv",):
            if (path := folder / f"{stem}.{suffix}").resolve() not in read:
                path.unlink(missing_ok=True)


def _frame_of(table: Table) -> pl.DataFrame:
    columns: dict[str, list[Any]] = {}
    for at, heading in enumerate(table.header):
        # A class may have the name of another heading.
        while heading in columns:
            heading += "_"
        columns[heading] = [cell_value(row[at]) for row in table.rows]
    return pl.DataFrame(columns, strict=False).fill_nan(None)
