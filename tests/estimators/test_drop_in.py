import subprocess
import sys
from pathlib import Path

import pytest
import sklearn

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not sklearn.__version__.startswith("1.9."), reason="the list is for 1.9")
def test_scikit_learns_own_tests_fail_only_for_listed_reasons():
    # The sparse cases are most of the time, so one scale in three and one format in four are run.
    some = "not test_pca_sparse or (100- and csr_array)"
    command = [sys.executable, "-m", "benchmarks.drop_in", "-k", some]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    assert "cases pass" in output
    assert "UNEXPLAINED" not in output
    manual = (ROOT / "docs" / "migrating.md").read_text("utf-8")
    topics = {line.partition(": ")[2] for line in output.splitlines() if line[3:9] == " test_"}
    unlisted = {topic for topic in topics if f"| {topic}" not in manual}
    assert unlisted == {"A private name", "An error's wording"}
