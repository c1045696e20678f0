import numpy as np
import pytest

from covaria import fit_line


@pytest.mark.parametrize("offset", [0, 30, 1e5])
def test_long_float32_tracks_give_the_lines_of_their_float64_copies(offset):
    random = np.random.default_rng(0)
    tracks = np.linspace(-1, 2, 300)[:, None] * random.normal(size=(6, 1, 3))
    tracks = (tracks + random.normal(offset, 0.01, tracks.shape)).astype(np.float32)
    ours, exact = fit_line(tracks), fit_line(tracks.astype(np.float64))
    for name in ("point", "direction", "variances", "extent"):
        np.testing.assert_allclose(getattr(ours, name), getattr(exact, name), rtol=1e-6, atol=1e-9)
