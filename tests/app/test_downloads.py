import subprocess
import zipfile


def test_the_script_runs_from_any_folder(study, example, tmp_path):
    example = example.rename(example.with_name("-Joe's $HOME, 100%.csv"))
    study.open(example, label="Source", method="lda", missing="-999", clean=False)
    study.change(["R1", "A1"], "it's; new")
    study.change(["R2", "R3", "R4", "R5", "R6", "R7", "R8"], "it's; new")
    rows = study.written("out.csv")
    with zipfile.ZipFile(study.written("command")) as files:
        files.extractall(folder := tmp_path / "a folder")
    subprocess.run(["sh", folder / "run.sh"], check=True, capture_output=True)
    assert (folder / "verdicts.csv").read_bytes() == rows.read_bytes()
    assert (folder / "report.html").exists()
