import threading
from typing import Unpack

import covaria
from covaria.app.study import Study
from covaria.app.views import panels
from covaria.tables.options import ReadKeywords


def test_long_work_tells_its_progress_and_can_be_cancelled(tmp_path, monkeypatch):
    halfway, cancelled, ended, stages = *(threading.Event() for _ in range(3)), []

    def slow(table, *, label, command, watcher, **options: Unpack[ReadKeywords]):
        try:
            for stage in (1, 2):
                watcher.advance(stage, 2)
                stages.append(stage)
                halfway.set()
                cancelled.wait(30)
        finally:
            ended.set()

    study = Study(tmp_path)
    with monkeypatch.context() as patched:
        patched.setattr(covaria, "classify", slow)
        study.example()
        assert halfway.wait(30)
        assert study.work.share == 0.5
        study.cancel()
        assert "Cancelled" in panels(study)
        cancelled.set()
        assert ended.wait(30)
    assert stages == [1]
    study.again()
    assert study.work.ended.wait(60)
    assert study.result.rows.height == 15
