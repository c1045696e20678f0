"""The jobs, in the order in which they are offered. Each is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING

from covaria.core.errors import InputError

if TYPE_CHECKING:
    from covaria.workflows.job import Job

JOBS = {
    "classify": "covaria.workflows.classify.Classify",
    "predict": "covaria.workflows.predict.Predict",
    "group": "covaria.workflows.group.Group",
    "unmix": "covaria.workflows.unmix.Unmix",
    "compare": "covaria.workflows.compare.Compare",
    "plan": "covaria.workflows.plan.Plan",
    "pca": "covaria.workflows.features.FindComponents",
    "discriminant": "covaria.workflows.features.FindDiscriminants",
    "line": "covaria.workflows.line.FindLines",
}


def job_named(name: str) -> "type[Job]":
    if not isinstance(name, str) or name not in JOBS:
        raise InputError(f"There is no job {name!r}. The jobs are {', '.join(JOBS)}.")
    module, _, kind = JOBS[name].rpartition(".")
    job: type[Job] = getattr(importlib.import_module(module), kind)
    return job
