import numpy as np

from covaria.lines import globe


def test_both_libraries_project_alike(monkeypatch):
    random = np.random.default_rng(0)
    places, centres = random.uniform([-90, -180], [90, 180], (2, 50, 2))
    places[0] = np.nan
    expected = globe.to_plane(places, centres)
    monkeypatch.setattr(globe, "find_spec", lambda name: name == "geographiclib")
    np.testing.assert_allclose(globe.to_plane(places, centres), expected, atol=1e-6)
    np.testing.assert_allclose(globe.to_globe(expected, centres), places, atol=1e-9)
