"""The picture of a correction: each standard's difference between the instruments."""

from matplotlib.axes import Axes

from covaria.report.figures import Picture
from covaria.report.pictures.scene import Gallery
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.style import COLOURS
from covaria.report.summaries.standards_summary import Standards


def standards_gallery(standards: Standards) -> Gallery:
    def draw(ax: Axes) -> None:
        drawing, fit = Drawing(ax), standards.correction
        places, marks = drawing.across_columns(standards.columns)
        stages = {"as measured": fit.new - fit.old, "corrected": fit.errors}
        for colour, (stage, rows) in zip(COLOURS[1::-1], stages.items(), strict=True):
            style = {"color": colour, "alpha": 0.8, **marks}
            for name, row in zip(standards.ids, rows / fit.spreads, strict=True):
                ax.plot(places, row, **style)
                drawing.note(stage, standards.columns, row, [name] * len(row))
            drawing.key(stage, **style)
        drawing.finish("Column", "New minus old, in deviations of the standards")

    caption = "Each standard's new reading less its old: as measured, and as the others correct it."
    return Gallery([Picture(caption, draw, "standards")])
