"""The centres of the bright spots in a picture.

The picture is summed over 3 x 3 pixels, and its smooth background is taken away. A spot is a patch
of touching pixels above the noise, and its centre is the centroid of the patch's upper half.
"""

from typing import Any

import numpy as np

from covaria.core.errors import InputError
from covaria.core.types import Floats, Integers

TILE = 64
# Noise rises this many deviations above the background about once in a hundred million pixels.
NOISE_DEVIATIONS = 5.6
# Compression leaves ripples of up to this share of a spot's height, also where there is no noise.
RIPPLE = 0.03


def find_spots(image: Any) -> Floats:
    """The places of the spots that stand out of a picture's noise.

    Parameters
    ----------
    image : array
        Rows by columns of brightness, or with a last axis of red, green and blue.

    Returns
    -------
    array of shape (spots, 2)
        The x and y of each, in pixels from the top left one.

    Examples
    --------
    >>> import numpy as np
    >>> from covaria import find_spots
    >>> image = np.zeros((40, 40))
    >>> image[9:12, 24:27] = 1
    >>> find_spots(image).round()
    array([[25., 10.]])
    """
    pixels = np.asarray(image)
    if pixels.ndim == 3 and pixels.shape[2] in (3, 4):
        pixels = np.add(pixels[..., 0], pixels[..., 1], dtype=np.float32) + pixels[..., 2]
    if pixels.ndim != 2 or min(pixels.shape) < 3:
        raise InputError(f"A picture needs 3 x 3 pixels or more, not the shape {pixels.shape}.")
    # Sums over 3 x 3 pixels: a faint spot adds up, and noise does not.
    rows = np.add(pixels[:-2], pixels[1:-1], dtype=np.float32)
    rows += pixels[2:]
    smoothed = rows[:, :-2] + rows[:, 1:-1]
    smoothed += rows[:, 2:]
    if not np.isfinite(smoothed.max() - smoothed.min()):
        raise InputError("The picture holds NaN or infinity. Fill in those pixels.")
    smoothed -= _background(smoothed)
    # The upper half of the noise is used, since a dark picture clips the lower.
    middle, upper = np.quantile(smoothed[::7, ::7], [0.5, 0.84])
    noise = upper - middle
    faintest = max(
        NOISE_DEVIATIONS * noise, RIPPLE * smoothed.max(), 1e-4 * abs(rows[::7, ::7]).max()
    )
    lit = np.flatnonzero(smoothed > middle + faintest)
    height = smoothed.ravel()[lit] - middle
    # Only the upper half of each patch counts, which separates spots whose edges touch.
    patch, peaks = _patches(lit, height, smoothed.shape)
    height -= peaks[patch] / 2
    lit, height, patch = lit[height > 0], height[height > 0], patch[height > 0]
    spot = _patches(lit, height, smoothed.shape)[0]
    # Noise breaks fragments off the edge of a wide spot. They do not count as spots.
    real = np.bincount(spot, height >= np.minimum(faintest, peaks[patch] / 2)) > 0
    y, x = np.divmod(lit, smoothed.shape[1])
    sums = np.column_stack([np.bincount(spot, height * x), np.bincount(spot, height * y)])
    return np.asarray(sums / np.bincount(spot, height)[:, None] + 1)[real]


def _patches(lit: Integers, height: Floats, shape: tuple[int, ...]) -> tuple[Integers, Floats]:
    """For each lit pixel, the patch of touching ones that it is in; and each patch's peak."""
    from scipy import ndimage

    mask = np.zeros(shape, dtype=bool)
    mask.ravel()[lit] = True
    labels, count = ndimage.label(mask, np.ones((3, 3), dtype=bool))
    patch, peaks = labels.ravel()[lit] - 1, np.zeros(count, height.dtype)
    np.maximum.at(peaks, patch, height)
    return patch, peaks


def _background(smoothed: Floats) -> Floats:
    """Tile medians, interpolated bilinearly, so that haze and twilight are not taken for spots."""
    (rows, down), (columns, across) = (_tiles(size) for size in smoothed.shape)
    samples = smoothed[rows[:, None, :, None], columns[None, :, None, :]]
    medians = np.median(samples.reshape(len(rows), len(columns), -1), axis=2)
    return np.asarray(down @ medians @ across.T)


def _tiles(size: int) -> tuple[Any, Floats]:
    """Sample positions in each tile along one side, and each pixel's weights for the tiles."""
    count = max(1, size // TILE)
    samples = np.linspace(0, size - 1, count * 13).astype(int).reshape(count, 13)
    place = (np.arange(size) + 0.5) * count / size - 0.5
    # The outer half tiles continue the slope of their neighbours.
    low = np.clip(place.astype(int), 0, max(count - 2, 0))
    tiles = np.eye(count)
    blend = tiles[low] + (place - low)[:, None] * (
        tiles[np.minimum(low + 1, count - 1)] - tiles[low]
    )
    return samples, blend.astype(np.float32)
