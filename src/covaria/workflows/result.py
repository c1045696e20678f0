"""What every workflow returns, and the files that can be written from it."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import Option, as_flag, as_keyword, worded
from covaria.report.document import Figures, Part, Reportable, Section, Table, arranged, tables_of
from covaria.report.summaries.input_summary import Reading
from covaria.report.text import as_text, plain_data, styled_blocks
from covaria.tables.output import PathLike, check_output, whole_file, write_results

if TYPE_CHECKING:
    from markupsafe import Markup

    from covaria.report.pictures.scene import Gallery
    from covaria.store.saved import Saved
    from covaria.workflows.study import Study

T = TypeVar("T", covariant=True)
Draw: TypeAlias = Figures | Callable[[], "Gallery"]
Frames: TypeAlias = Callable[[], Iterable[pl.DataFrame]]


class Deferred(Generic[T]):
    """A call that is made once, when its value is first needed. It pickles if its parts do."""

    def __init__(self, function: Callable[..., T], *arguments: Any) -> None:
        self._call = partial(function, *arguments)

    @cached_property
    def value(self) -> T:
        return self._call()


Check: TypeAlias = Reportable | Deferred[Reportable | None]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The answer of a job. Print it, pickle it, or leave it last in a notebook's cell.

    `report`, `figures`, `write` and `save` write the page, its figures, the rows and the model.

    Attributes
    ----------
    study : Study
        What was run, with every guess written down. Running it gives this result again.
    details : str
        Every section as text, where printing the result gives only the answer.
    summary : dict
        The content of `--json`.
    rows, samples : polars.DataFrame
        The tables of `--out` and of `--out-samples`. Without repeat readings, `samples` is None.
    model : estimator or None
        The fitted model, with scikit-learn's interface.
    methods_paragraph : str
        What was done, with its citations, for a paper.

    Examples
    --------
    >>> import polars as pl
    >>> from covaria import pca
    >>> result = pca(pl.DataFrame({"x": [1.2, 2.1, 2.9, 4.2], "y": [2.3, 4.1, 6.2, 7.9]}))
    >>> result.rows.columns[:2]
    ['id', 'PC1']
    """

    study: "Study"
    checks: tuple[Check, ...]  # the records of the fit and of each check, in the order shown
    frames: Frames  # the rows, in batches. A table that is too large to hold is read again.
    draw: Draw
    inputs: Sequence[PathLike]
    saved: "Saved | None" = None
    notices: Sequence[str] = ()
    samples: pl.DataFrame | None = None  # the frame of `--out-samples`
    command: str = ""  # what was typed or called, for the report to quote
    plotted: Sequence[str] = ()  # columns to draw against each other
    names_points: bool = True  # whether pictures label the rows that stand out

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached values."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def records(self) -> list[Reportable]:
        return [*filter(None, (e.value if isinstance(e, Deferred) else e for e in self.checks))]

    @cached_property
    def sections(self) -> list[Section]:
        return [section for record in self.records for section in record.sections()]

    @cached_property
    def summary(self) -> dict[str, Any]:
        items = (item for record in self.records for item in record.summary().items())
        summary: dict[str, Any] = plain_data(dict(items))
        return summary

    @property
    def reading(self) -> Reading | None:
        """How the tables were understood."""
        return next((each for each in self.records if isinstance(each, Reading)), None)

    @property
    def title(self) -> str:
        """For example "Classification of artefacts.csv by Code, against sources.csv"."""
        study, parts = self.study, ("table", "unknown", "model")
        table, unknown, model = (
            " + ".join(dict.fromkeys(each.name for each in study.used(part))) for part in parts
        )
        table = table or "a table"
        against = f", against {table}" if unknown not in ("", table) else ""
        names = {"table": table, "judged": unknown or table, "model": model or "a fitted model"}
        return study.kind.heading.format(**names, label=study.label, against=against)

    @cached_property
    def rows(self) -> pl.DataFrame:
        return pl.concat(self.frames())

    @cached_property
    def model(self) -> Any:
        """None where the job fits no model."""
        from covaria.estimators.persistence import estimator_of

        return self.saved and estimator_of(self.saved)

    @cached_property
    def gallery(self) -> "Gallery":
        """The pictures, the rows in them, and the lists of rows that only the report has."""
        gallery, chosen = self.draw(), []
        galleries = [gallery, *(more() for each in self.records if (more := each.figures()))]
        if gallery.scene is not None:
            gallery.scene.units.update(self.reading.notes.header.units if self.reading else {})
            chosen = [*gallery.scene.pairs(self.plotted)] if self.plotted else []
        elif self.plotted:
            raise InputError(f"{Option('plot')} has no rows to draw in this result.")
        names = {picture.name for picture in chosen}
        pictures = [
            *chosen,
            *(p for each in galleries for p in each.pictures if p.name not in names),
        ]
        if not self.names_points:
            pictures = [replace(picture, named=()) for picture in pictures]
        return replace(gallery, pictures=pictures)

    def worded_sections(self, spell: Callable[[Option], str] = as_keyword) -> list[Section]:
        """The summary, in the order in which it is shown.

        Parameters
        ----------
        spell : callable
            Words an option, by default as a keyword.

        Returns
        -------
        list of Section

        Examples
        --------
        >>> result.worded_sections()[0].title  # doctest: +SKIP
        """
        return arranged(self.sections, lambda text: worded(text, spell))

    def __repr__(self) -> str:
        return self._text("print(result.details)")

    @property
    def details(self) -> str:
        return self._text(None)

    def _text(self, for_details: str | None) -> str:
        text = as_text(styled_blocks(self.worded_sections(), for_details))
        return "\n".join([*map(worded, self.notices), text])

    def _repr_html_(self) -> str:
        from covaria.report.page import render_sections

        return render_sections(self.worded_sections())

    def html(self, spell: Callable[[Option], str], pictures: int | None = None) -> "Markup":
        """The body of the report, to embed in another page such as the app's.

        Parameters
        ----------
        spell : callable
            Gives an option's name as that page shows it.
        pictures : int
            How many to draw; by default all. With 0 it is quick, and lacks the page's own tables.

        Returns
        -------
        markupsafe.Markup

        Examples
        --------
        >>> result.html(as_keyword, pictures=1)  # doctest: +SKIP
        """
        from covaria.report.page import render_result
        from covaria.report.pictures.scene import Gallery

        gallery = Gallery([])
        if pictures != 0:
            gallery = replace(self.gallery, pictures=self.gallery.pictures[:pictures])
        return render_result(self._page_sections(gallery, spell), gallery, self.methods_paragraph)

    def _page_sections(
        self, gallery: "Gallery", spell: Callable[[Option], str] = as_keyword
    ) -> list[Section]:
        """With the gallery's sections and the account of the input, and without any folder."""
        titles = {section.title for section in self.sections}
        more = [section for section in gallery.sections if section.title not in titles]
        more += [self.reading.ledger_section()] if self.reading else []
        private = folder_remover(
            [*self.inputs, *(e.source for e in self.study.used() if e.is_file)]
        )
        sections = arranged([*self.sections, *more], lambda text: private(worded(text, spell)))
        return [
            replace(s, parts=[_with_files(part, private) for part in s.parts]) for s in sections
        ]

    @cached_property
    def methods_paragraph(self) -> str:
        """What was done, for a paper."""
        from covaria.report.methods import methods_paragraph

        records = sorted(self.records, key=lambda record: not record.is_preparation)
        text = worded(" ".join(filter(None, (record.methods() for record in records))))
        seed = self.study.kind.settings().get("seed")
        return methods_paragraph(text, self.study.settings.get("seed", seed and seed.default))

    def report(self, path: PathLike) -> None:
        """Write one HTML page with the answer, pictures and methods, which needs no network.

        Parameters
        ----------
        path : path
            The file, whose name ends in `.html`. One that exists is replaced.

        Examples
        --------
        >>> result.report("report.html")  # doctest: +SKIP
        """
        from covaria.report.page import render_page

        check_page(path)
        spell = as_flag if self.command.startswith("covaria ") else as_keyword
        page = render_page(self.title, self.html(spell), self.command)
        with whole_file(path, self.inputs) as draft:
            draft.write_text(page, encoding="utf-8")

    def figures(self, folder: PathLike) -> None:
        """Write the report's figures as SVG, PNG and CSV, its tables, captions and methods.

        Parameters
        ----------
        folder : path
            It is made if missing. Figures and tables of an earlier run are replaced or removed.

        Examples
        --------
        >>> result.figures("paper")  # doctest: +SKIP
        """
        from covaria.report.figures import write_figures

        check_folder(folder)
        gallery, tables = self.gallery, tables_of(self._page_sections(self.gallery))
        Path(folder).mkdir(exist_ok=True)
        write_figures(gallery.pictures, tables, self.methods_paragraph, Path(folder), self.inputs)

    def write(self, path: PathLike) -> None:
        """Write `rows` to a file, a batch at a time.

        Parameters
        ----------
        path : path
            Its suffix sets the format: `.csv`, `.tsv`, `.xlsx` or `.parquet`.

        Examples
        --------
        >>> result.write("verdicts.xlsx")  # doctest: +SKIP
        """
        write_results(self.frames(), path, self.inputs)

    def save(self, path: PathLike) -> None:
        """Write the model, for `covaria.predict` and `covaria.load`.

        Parameters
        ----------
        path : path
            The model file. It holds no row of the fitted table.

        Examples
        --------
        >>> result.save("sources.covaria")  # doctest: +SKIP
        """
        from covaria.store.model_file import write_model

        if self.saved is None:
            raise InputError("This result has no model to save.")
        write_model(self.saved, path, self.inputs)


def folder_remover(paths: Iterable[PathLike]) -> Callable[[str], str]:
    """A function that strips these files' folders from text, since reports are shared."""
    folders = {str(Path(path).parent) for path in paths} - {"."}
    # As each is, and as a shell or Python would quote it.
    forms = {form for f in folders for form in (f, f.replace("'", "'\"'\"'"), repr(f)[1:-1])}
    either = "|".join(map(re.escape, sorted(forms, key=len, reverse=True))) or "(?!)"
    return partial(re.compile(rf"""(?<![^\s'"=,(])(?:\./)?(?:{either})[/\\]+""").sub, "")


def _with_files(part: Part, reword: Callable[[str], str]) -> Part:
    """Reword the file names in a table's first column, if that is what it holds."""
    if not isinstance(part, Table) or part.header[0] not in ("input", "file"):
        return part
    return replace(part, rows=[[reword(str(place)), *rest] for place, *rest in part.rows])


def check_page(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm", ""):
        raise InputError(
            f"The report is a web page, so name it {Path(path).with_suffix('.html').name}. For a "
            "PDF, open that in a browser and print it."
        )


def check_folder(folder: PathLike, tables: Iterable[PathLike] = ()) -> None:
    if os.path.realpath(folder) in map(os.path.realpath, tables) and Path(folder).is_dir():
        raise InputError(
            f"{folder} is read as a table, and the figures' numbers would join it. Give "
            f"{Option('figures')} another folder."
        )
    if Path(folder).is_dir():
        check_output(Path(folder) / "captions.txt")
    elif os.path.lexists(folder):
        raise InputError(f"{folder} is a file. Give {Option('figures')} a folder.")
    else:
        check_output(folder)
