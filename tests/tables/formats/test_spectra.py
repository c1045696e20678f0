import gzip

import numpy as np
import pytest

import covaria as cv

AXIS = np.arange(400.0, 700, 10)
VALUES = np.round(np.sin(AXIS / 90), 5)


def lines(axis=AXIS, values=VALUES, form="{},{}"):
    return "".join(form.format(x, y) + "\n" for x, y in zip(axis, values, strict=True))


def axis_and_values(table, row=0):
    return np.array(table.columns[1:], float), np.array(table.row(row)[1:], float)


@pytest.fixture
def folder(tmp_path):
    """Four clean spectra, and the given files."""

    def folder(**files):
        (tmp_path / "all").mkdir(exist_ok=True)
        clean = {f"s{k}": "cm-1,Absorbance\n" + lines(values=VALUES + k / 7) for k in range(4)}
        for name, content in (clean | files).items():
            content = content if isinstance(content, bytes) else content.encode()
            (tmp_path / "all" / f"{name}.txt").write_bytes(content)
        return tmp_path / "all"

    return folder


@pytest.mark.parametrize(
    ("file", "points", "ends", "peak"),
    [
        ("fitr_nitrocellulose.jdx", 7154, (599.92, 7498.99), None),
        ("raman_atacamit.spc", 559, (117.78, 1050), 510.4),
        ("ftir_ps.0", 2126, (399.22, 4497.54), 696.2),
    ],
)
def test_instruments_files_give_their_listed_values(
    shared_data, tmp_path, file, points, ends, peak
):
    path = shared_data / "instruments" / file
    axis, values = axis_and_values(cv.read_table(path))
    assert (len(axis), axis[0], axis[-1]) == pytest.approx((points, *ends), abs=0.005)
    assert peak is None or axis[values.argmax()] == pytest.approx(peak, abs=0.05)
    (tmp_path / file).write_bytes(path.read_bytes()[:2000])
    with pytest.raises(cv.InputError, match=f"{file}.*cut short"):
        cv.read_table(tmp_path / file)


@pytest.mark.parametrize(
    "content",
    [
        lines(),
        lines(AXIS[::-1], VALUES[::-1], "{}\t{}").replace("\n", "\r\n"),
        lines().replace("\n", "\n  \n", 1).replace("-", "\u2212"),
        lines(form="{};{}").replace(".", ","),
        lines(form="  {:9.2f}   {:.6e} "),
        lines(form='"{}","{}",').replace("\n", "\r"),
        "Laser,785\nScans: 16\n>>>Begin<<<\n" + lines() + "\n[Notes]\nSlit,2\n-----\n",
        ("Größe\n" + lines()).encode("cp1252"),
        lines().encode("utf-16"),
        lines().encode("utf-8-sig"),
        gzip.compress(lines().encode(), mtime=0),
        "##TITLE=a\n##XUNITS=1/CM\n##YFACTOR=0.5\n##FIRSTX=400\n##LASTX=690\n##NPOINTS=30\n"
        "##XYDATA=(X++(Y..Y))\n" + lines(values=2 * VALUES, form="{} {}") + "##END=\n",
    ],
)
def test_every_way_to_write_a_spectrum_gives_the_same_row(folder, content):
    table = cv.read_table(folder(a=content, readme="Measured in May"))
    assert table["id"].to_list() == ["a", "s0", "s1", "s2", "s3"]
    np.testing.assert_allclose(axis_and_values(table), (AXIS, VALUES), rtol=1e-12)


def test_a_shifted_axis_is_interpolated_to_the_one_that_the_model_keeps(folder, tmp_path):
    cv.pca(folder(), save=tmp_path / "model")
    (tmp_path / "u.csv").write_text(lines(AXIS + 3, np.sin((AXIS + 3) / 90)))
    result = cv.predict(tmp_path / "model", tmp_path / "u.csv")
    assert "Interpolated 1 of them" in " ".join(result.details.split())
    assert result.rows["PC1"][0] == pytest.approx(cv.pca(folder()).rows["PC1"][0], abs=0.01)
    (tmp_path / "u.csv").write_text("Wavelength (nm),Absorbance\n" + lines())
    with pytest.raises(cv.InputError, match=r"u\.csv is in nm, but"):
        cv.predict(tmp_path / "model", tmp_path / "u.csv")


def test_references_keep_the_range_that_all_cover(folder):
    result = cv.pca(folder(a=lines(AXIS[4:], VALUES[4:])))
    assert result.summary["features"][0] == "440"
    assert "Only 440 to 690 is used" in " ".join(result.details.split())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lines(AXIS + 250), "has 30 points from 650 to 940"),
        ("cm-1,%T\n" + lines(), "is in transmittance, but"),
        (lines().replace("400.0,", "400.0,lost"), "line 1 is not two numbers"),
        (lines() + lines(), "is not one spectrum"),
        (lines().replace("600.0,", "600.0,lost"), "line 21 is not two numbers"),
        (lines() + "700,\n710,\n", "line 31 is not two numbers"),
        ("X axis unit: nm\nData\n" + lines(), "is in nm, but"),
        (lines(AXIS[np.r_[:8, 24:30]], VALUES[:14]), "has 14 points from 400 to 690"),
        (lines(np.sin(AXIS), AXIS), "is not a spectrum"),
        (lines(form="{},{},1"), "is not a spectrum"),
        ("", "is not a spectrum"),
    ],
)
def test_a_spectrum_unlike_the_others_is_refused_by_name(folder, content, cause):
    with pytest.raises(cv.InputError, match=rf"z\.txt.*{cause}"):
        cv.read_table(folder(z=content))


@pytest.mark.parametrize("header", ["Wavelength,I,I0\n", ""])
def test_spectra_with_further_columns_are_asked_about(tmp_path, header):
    axis = np.arange(400, 900, 2)
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(header + lines(axis, np.sin(axis), "{},{},1"))
    with pytest.raises(cv.InputError, match="not as two columns"):
        cv.read_table(tmp_path)


def test_tables_of_two_columns_stay_tables(tmp_path, folder):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("Sample,mass\n" + lines(range(30)))
        (tmp_path / f"{name}.tsv").write_text("x,y\n" + lines(VALUES[::-1] ** 2 % 0.1))
    assert (
        cv.read_table(tmp_path / "*.csv").shape
        == cv.read_table(tmp_path / "*.tsv").shape
        == (60, 2)
    )
    assert cv.read_table(folder(), header=1).shape == (120, 2)
    assert cv.line(folder()).summary["input"]["rows"] == 120
