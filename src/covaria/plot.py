"""Plots. Each function draws on `ax`, or on a new figure, and returns the axes."""

from covaria.report.plots.classes import confusion, distances, profile, regions, sphering
from covaria.report.plots.columns import pair, spectra
from covaria.report.plots.components import biplot, influence, loadings, scree
from covaria.report.plots.lines import line, linear_map, lines_on_image, rotated_track
from covaria.report.plots.scores import principal_against_discriminant, scores

__all__ = [
    "biplot",
    "confusion",
    "distances",
    "influence",
    "line",
    "linear_map",
    "lines_on_image",
    "loadings",
    "pair",
    "principal_against_discriminant",
    "profile",
    "regions",
    "rotated_track",
    "scores",
    "scree",
    "spectra",
    "sphering",
]
