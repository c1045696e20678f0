"""A picture file as an array of pixels."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.tables import limits
from covaria.tables.chunk import reading

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
MOST_PIXELS = 64_000_000


def read_image(path: Path) -> NDArray[Any]:
    """The pixels, upright: grey at the file's bit depth, or RGB."""
    from PIL import Image, ImageOps

    with (
        reading(str(path), "a picture"),
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
        # Given a path, Pillow memory-maps a grey TIFF, and then rotates it wrongly.
        path.open("rb") as file,
        Image.open(file, formats=FORMATS) as stored,
    ):
        pixels = stored.width * stored.height
        limits.check(pixels, MOST_PIXELS, "pixels", str(path), "Scale it down.")
        image = ImageOps.exif_transpose(stored)
        if image.has_transparency_data and image.mode[0] not in "IF":
            # A transparent pixel counts as black, whatever colour is stored for it.
            dark = Image.new("RGBA", image.size, "black")
            image = Image.alpha_composite(dark, image.convert("RGBA"))
        is_grey = image.mode[0] in "IF" or image.mode == "L"
        return np.asarray(image if is_grey else image.convert("RGB"))
