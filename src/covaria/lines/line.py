"""The line through a set of points: through their mean, along their first principal component.

With l1 the variance along it and r = l / l1 for each variance l across, the direction of a line of
n points has the squared standard error `sum(r / (1 - r)^2) / (n - 2)`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.core.arrays.blocks import take_rows, to_host
from covaria.core.arrays.inputs import as_matrix, as_weights, refuse_non_finite
from covaria.core.arrays.labels import encode
from covaria.core.errors import InputError, check_matrices
from covaria.core.moments.folds import by_size
from covaria.core.moments.moments import Moments
from covaria.core.types import Flags, Floats, Integers, Labels
from covaria.lines.strays import on_line
from covaria.lines.tracks import Fits, fit_tracks, oriented, principal_axes


@dataclass(frozen=True, eq=False)
class Line:
    """One line, or a line for each track: then every field has a leading axis of tracks.

    Isotropic or coincident points have no direction. Their axes, extent and angle error are NaN.

    Attributes
    ----------
    point : array of shape (d,)
        The mean of the inliers.
    direction : array of shape (d,)
        A unit vector, from the earlier points to the later ones.
    has_direction : bool
        False for round or coincident points.
    axes : array of shape (d, d)
        Unit rows, along the line and then across it; in a plane, to its left.
    variances : array of shape (d,)
        The inliers' variance on each axis.
    extent : array of shape (2,)
        The least and the greatest position of an inlier along the line.
    ends : array of shape (2, d)
        The two points of the line there.
    length : float
        The distance between them.
    inliers : array of bool
        For each point given, whether the line was fitted to it.
    count : int
        How many were.
    spread : float
        The standard deviation across the line.
    straightness : float
        1 for a perfect line, down to 0 for a round cloud.
    angle_error : float
        The direction's standard error, in radians.
    tracks, track_of : arrays or None
        With `by`: the label of each line, and the index of each point's line.

    Examples
    --------
    >>> from covaria import fit_line
    >>> line = fit_line([[0, 0], [3, 4], [6, 8]])
    >>> float(line.length.round(2)), line.rotate([[6, 8]])[:, 0].round(2)
    (10.0, array([5.]))
    """

    point: Floats
    axes: Floats
    variances: Floats
    extent: Floats
    count: Any
    inliers: Flags
    tracks: Labels | None = None
    track_of: Integers | None = None

    @property
    def direction(self) -> Floats:
        """A unit vector, pointing from the earlier points to the later ones."""
        return self.axes[..., 0, :]

    @property
    def has_direction(self) -> Any:
        return ~np.isnan(self.axes[..., 0, 0])

    @property
    def length(self) -> Any:
        return self.extent[..., 1] - self.extent[..., 0]

    @property
    def ends(self) -> Floats:
        """The two points of the line that bound its extent."""
        return self.point[..., None, :] + self.extent[..., None] * self.axes[..., :1, :]

    @property
    def spread(self) -> Any:
        """The standard deviation of the inliers across the line."""
        return np.sqrt(self.variances[..., 1:].sum(axis=-1))

    @property
    def straightness(self) -> Any:
        """1 less the second variance over the first: 1 for a perfect line, 0 for a round cloud."""
        return np.where(self.has_direction, 1 - self._ratios.max(axis=-1, initial=0), 0.0)[()]

    @property
    def angle_error(self) -> Any:
        """The standard error of the direction in radians, on `count - 2` degrees of freedom."""
        freedom = np.where(self.has_direction & (self.count > 2), self.count - 2, np.nan)
        return np.sqrt((self._ratios / np.square(1 - self._ratios)).sum(axis=-1) / freedom)

    @property
    def _ratios(self) -> Floats:
        first = np.where(self.has_direction, self.variances[..., 0], np.nan)
        return self.variances[..., 1:] / first[..., None]

    def rotate(self, points: Any) -> Floats:
        """Measure points along the line and across it, from `point`.

        Parameters
        ----------
        points : array of shape (n, d) or (tracks, n, d)
            For lines that were fitted with `by`, a row for each point that was given.

        Returns
        -------
        array of the same shape
            The coordinates on `axes`.
        """
        values = np.asarray(points, dtype=np.float64)
        if self.track_of is not None:
            offsets = values - self.point[self.track_of]
            on_each = [np.vecdot(axis[self.track_of], offsets) for axis in self.axes.swapaxes(0, 1)]
            return np.column_stack(on_each)
        origins = self.point[:, None] if self.point.ndim > 1 else self.point
        return (values - origins) @ self.axes.mT


def fit_line(
    points: Any, weights: Any = None, robust: bool = False, *, by: Any = None, random_state: int = 0
) -> Line:
    """The line with the least sum of squared perpendicular distances.

    Parameters
    ----------
    points : array
        Points by coordinates, or tracks by points by coordinates.
    weights : array or None, default=None
        One for each point. A point of weight 0 is left out.
    robust : bool, default=False
        First leave out the outliers, which may be up to half of the points.
    by : array or None, default=None
        A track's label for each point, to fit a line to each track.
    random_state : int, default=0
        Seeds the search for outliers.

    Returns
    -------
    Line
        For several tracks, each of its fields has a leading axis of tracks.

    Raises
    ------
    InputError
        If a single line has fewer than two points, or a NaN. A track just gets no direction.

    References
    ----------
    K. Pearson (1901). On lines and planes of closest fit to systems of points in space.
    Philosophical Magazine 2(11), 559-572.

    Examples
    --------
    >>> from covaria import fit_line
    >>> fit_line([[0, 0], [3, 4], [6, 8]]).direction.round(2)
    array([0.6, 0.8])
    """
    seed = random_state if robust else None
    if by is None and _is_stack(points):
        return _fit_stack(points, weights, seed)
    values = as_points(points, gaps=by is not None or weights is not None)
    weights = as_weights(weights, len(values))
    if by is not None:
        return _fit_labelled(values, weights, seed, by)
    inliers = np.ones(len(values), dtype=bool) if weights is None else weights > 0
    if (count := np.count_nonzero(inliers)) < 2:
        counted = "" if weights is None else " with a weight above 0"
        raise InputError(f"A line needs at least 2 points{counted}, but there are {count}.")
    if weights is not None and not np.isfinite(values[inliers]).all():
        refuse_non_finite(np.where(inliers[:, None], values, 0))
    if robust and count == len(values):
        inliers = on_line(values[None], random_state)[0]
    elif robust:
        inliers[inliers] = on_line(values[inliers][None], random_state)[0]
    return line_through(values, inliers, weights)


def as_points(points: Any, gaps: bool = False) -> Floats:
    """A matrix with a row for each point. NaN and infinity are refused unless `gaps` is set."""
    table, names = as_matrix(points)
    values: Floats = to_host(table)
    if not gaps and not np.isfinite(values).all():
        refuse_non_finite(values, names)
    return values


def line_through(points: Floats, inliers: Flags, weights: Floats | None = None) -> Line:
    """The line of the flagged points alone."""
    if not inliers.all():
        rows = np.flatnonzero(inliers)
        points, weights = take_rows(points, rows), None if weights is None else weights[rows]
    n = len(points)
    moments = Moments.of(points, sample_weight=weights)
    point, basis = moments.mean, None
    if moments.scatter.span(None):
        # Fewer points than coordinates: work within their span.
        basis = np.linalg.qr((points - point).T).Q
        moments = moments.mapped(point, basis)
    variances, axes = principal_axes(moments.covariance()[..., None])
    if basis is not None:
        axes = (axes[..., 0] @ basis.T)[..., None]
    along = points @ axes[0, :, 0]
    along -= point @ axes[0, :, 0]
    places = np.linspace(-0.5, 0.5, n)
    trend = places @ along / n if weights is None else places * weights @ along / weights.sum()
    extent = np.array([[along.min()], [along.max()]])
    fits = oriented(Fits(point[:, None].copy(), axes, variances, extent), trend[None])
    point, axes, variances, extent = (field[..., 0] for field in fits)
    return Line(point, axes, variances, extent, n, inliers)


def _is_stack(points: Any) -> bool:
    try:
        return np.ndim(points) == 3 if not hasattr(points, "shape") else len(points.shape) == 3
    except ValueError:
        raise InputError(
            "The points differ in length. For tracks of different lengths, join them into one "
            "table and pass each row's track as `by`."
        ) from None


def _fit_stack(points: Any, weights: Any, seed: int | None) -> Line:
    """With a `seed` the fit is robust, here and in `_fit_labelled`."""
    tracks = np.ma.filled(points.astype(float), np.nan) if np.ma.isMA(points) else to_host(points)
    count, n, d = tracks.shape
    if n < 2 or 0 in tracks.shape:
        raise InputError(f"Give tracks of at least 2 points, not the shape {tracks.shape}.")
    if tracks.dtype.kind not in "fiub":
        tracks = as_points(tracks.reshape(-1, d), gaps=True).reshape(tracks.shape)
    check_matrices(count, d, "Fit fewer tracks at a time")
    inliers = np.ones((count, n), dtype=bool)
    if weights is not None:
        if np.shape(weights) not in ((), (n,), (count, n)):
            raise InputError(f"Give weights of the shape {(count, n)}, not {np.shape(weights)}.")
        weights = as_weights(np.broadcast_to(weights, (count, n)).ravel(), count * n)
        weights = weights.reshape(count, n)
        inliers = weights > 0
    if seed is not None:
        _drop_strays(tracks.reshape(-1, d), np.arange(count).repeat(n), inliers.reshape(-1), seed)
        weights = inliers * (1.0 if weights is None else weights)
    counts = np.full(count, n) if weights is None else np.count_nonzero(inliers, axis=1)
    return _lines(fit_tracks(tracks, weights), counts, inliers)


def _fit_labelled(points: Floats, weights: Floats | None, seed: int | None, by: Any) -> Line:
    labels, track_of = encode(by, len(points))
    check_matrices(len(labels), points.shape[1], "Fit fewer tracks at a time")
    inliers = np.ones(len(points), dtype=bool) if weights is None else weights > 0
    if seed is not None:
        _drop_strays(points, track_of, inliers, seed)
        weights = inliers * (1.0 if weights is None else weights)
    fits = Fits.empty(len(labels), points.shape[1])
    for tracks, rows in by_size(track_of):
        stack = take_rows(points, rows)
        fits.put(tracks, fit_tracks(stack, None if weights is None else weights[rows]))
    counts = np.bincount(track_of[inliers], minlength=len(labels))
    return _lines(fits, counts, inliers, labels, track_of)


def _drop_strays(points: Floats, track_of: Integers, inliers: Flags, seed: int) -> None:
    """Clear the `inliers` flags of outliers, and of points with a missing coordinate."""
    if not np.isfinite(points).all():
        inliers &= np.isfinite(points).all(axis=1)
    if not len(usable := np.flatnonzero(inliers)):
        return
    for _, rows in by_size(track_of[usable]):
        inliers[usable[rows]] = on_line(take_rows(points, usable[rows]), seed)


def _lines(fits: Fits, *rest: Any) -> Line:
    point, axes, variances, extent = (np.moveaxis(field, -1, 0) for field in fits)
    return Line(point, axes, variances, extent, *rest)
