"""Each job as a Python function, whose signature and help come from the job's settings."""

import inspect
import os
import textwrap
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from covaria.workflows.registry import job_named
from covaria.workflows.result import Result
from covaria.workflows.study import call


def function_of(name: str) -> Callable[..., Result]:
    job = job_named(name)
    settings = job.settings()
    parameters = [Parameter(each, Parameter.POSITIONAL_OR_KEYWORD) for each in job.arguments]
    for key in sorted(settings.keys() - job.arguments, key=lambda key: (key not in job.needs, key)):
        default = Parameter.empty if key in job.needs else settings[key].default
        parameters.append(Parameter(key, Parameter.KEYWORD_ONLY, default=default))
    signature = inspect.Signature(parameters, return_annotation=Result)

    def function(*arguments: Any, **keywords: Any) -> Result:
        given = signature.bind(*arguments, **keywords).arguments
        texts = [*map(_shown, arguments), *(f"{k}={_shown(v)}" for k, v in keywords.items())]
        return call(name, given, command=f"covaria.{name}({', '.join(texts)})")

    entries = (
        f"{key} : {settings[key].kind.what}\n"
        + textwrap.fill(settings[key].help, 88, initial_indent="    ", subsequent_indent="    ")
        for key in signature.parameters
    )
    summary, _, rest = (inspect.getdoc(job) or "").partition("\n\n")
    function.__doc__ = "\n".join([summary, "", "Parameters", "----------", *entries, "", rest])
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__dict__["__signature__"] = "covaria", signature
    return function


def _shown(value: Any) -> str:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    is_plain = isinstance(value, str | int | float | list | tuple | dict | None)
    return repr(value) if is_plain else f"<{type(value).__name__}>"
