import polars as pl

from tests.samples import LDA, THREE_DIAMONDS, blobs, close


def write(X, y):
    pl.DataFrame(X).with_columns(kind=pl.Series(y).cast(str) + "th").write_csv("table.csv")
    return "discriminant", "table.csv", "--label", "kind"


def test_statistics_and_scores(run):
    command = write(*THREE_DIAMONDS)
    summary = run(*command, "--components", "0.5", "--out", "scores.csv", "--json")
    close(summary["eigenvalues"], [16 / 3, 4])
    assert summary["kept"] == 1
    close(summary["statistics"]["wilks_lambda"][0], 3 / 95)
    close(pl.read_csv("scores.csv")["LD1"], LDA(1).fit_transform(*THREE_DIAMONDS)[:, 0])
    assert "29.37" in run(*command, "--details").out


def test_a_wide_table_gets_features_but_no_tests(run):
    assert "too few samples for" in " ".join(run(*write(*blobs(5, 60))).out.split())
