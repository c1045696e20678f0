"""The commands: one for each job, `run` for a saved study, and `app`."""

import inspect
import shlex
import signal
from collections.abc import Sequence
from functools import partial

from covaria.cli.flags import parse
from covaria.cli.terminal import run_and_show
from covaria.core.errors import InputError, import_extra
from covaria.workflows.registry import JOBS, job_named
from covaria.workflows.setting import TICK, Setting, Topic, count, path
from covaria.workflows.study import Study, call, every_setting

SHOWING = {
    "details": Setting(TICK, "Print every section", topic=Topic.OUTPUT, default=False),
    "json": Setting(TICK, "Print the summary as JSON", topic=Topic.OUTPUT, default=False),
}


def about(name: str) -> str:
    return (inspect.getdoc(OTHERS.get(name) or job_named(name)) or "").partition("\n")[0]


def job(name: str, words: Sequence[str]) -> None:
    kind, typed = job_named(name), shlex.join(["covaria", name, *words])
    given = parse(name, about(name), kind.settings() | SHOWING, words, kind.arguments, kind.needs)
    run_and_show(partial(call, name, command=typed), given, kind.settings())


def run(words: Sequence[str]) -> None:
    """Repeat a study that was saved with --save-study, or by the app."""
    outputs = {name: each for name, each in every_setting().items() if each.topic == Topic.OUTPUT}
    study = {"study": Setting(path("FILE"), "A .toml or .covaria-study file")}
    given = parse("run", about("run"), study | outputs | SHOWING, words, ["study"])
    loaded, typed = Study.load(given.pop("study")), shlex.join(["covaria", "run", *words])
    run_and_show(lambda asked, **how: loaded.run(**asked, **how, command=typed), given, outputs)


def app(words: Sequence[str]) -> None:
    """Open Covaria in the browser, on this machine alone."""
    settings = {
        "port": Setting(count(0), "The port", "By default, any that is free."),
        "browser": Setting(TICK, "Open a browser", default=True),
    }
    given = parse("app", about("app"), settings, words)
    if (port := settings["port"].parsed("port", given.get("port", 0))) >= 2**16:
        raise InputError(f"There is no port {port}. The last is 65535.")
    for module in ("starlette", "uvicorn"):
        import_extra(module, "app")
    from covaria.app.server import serve

    def announce(address: str) -> None:
        print(f"Covaria is running at {address}\nPress Ctrl-C to stop it.", flush=True)

    if hasattr(signal, "SIGHUP"):
        # Closing the terminal must stop the server as Ctrl-C does, so that the copies are removed.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGINT))
    serve(port, given.get("browser", True), announce)


OTHERS = {"run": run, "app": app}


def dispatch(words: Sequence[str]) -> None:
    name, names = words[0] if words else "--help", [*JOBS, *OTHERS]
    if name in ("--help", "-h"):
        print(
            "usage: covaria COMMAND [options]\n", *(f"  {n:<14}{about(n)}" for n in names), sep="\n"
        )
        print(
            "\ncovaria COMMAND --help lists a command's options, and covaria --version the version."
        )
    elif name not in names:
        raise InputError(f"There is no command {name!r}. There are {', '.join(names)}.")
    else:
        OTHERS.get(name, partial(job, name))(words[1:])
