"""Earlier releases from the history, under names that let them load beside this one."""

import compileall
import functools
import importlib
import io
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from types import ModuleType

PROJECT = Path(__file__).parents[1]
COMMITS = {"0.1.0": "8362d13", "0.2.0": "b27d810", "0.3.0": "a6d47b6"}


@functools.cache
def _folder() -> tempfile.TemporaryDirectory:
    """It lasts as long as the process, and is on the path of its children too."""
    folder = tempfile.TemporaryDirectory()
    sys.path.append(folder.name)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), folder.name]))
    return folder


def _unpacked(version: str) -> ModuleType | None:
    command = ["git", "-C", PROJECT, "archive", f"{COMMITS[version]}:src/covaria"]
    if not (archive := subprocess.run(command, capture_output=True, check=False).stdout):
        return None
    name = f"covaria_{version.replace('.', '_')}"
    package = Path(_folder().name, name)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(package, filter="data")
    for path in package.rglob("*.py"):
        path.write_text(re.sub(r"\bcovaria\b", name, path.read_text("utf-8")), "utf-8")
    compileall.compile_dir(package, quiet=1)
    importlib.invalidate_caches()
    return importlib.import_module(name)


@functools.cache
def releases() -> dict[str, ModuleType]:
    """Each version's package. A copy of the project without its history has none."""
    return {version: package for version in COMMITS if (package := _unpacked(version))}
