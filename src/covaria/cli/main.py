"""The `covaria` command: it imports only the subcommand that is run."""

import importlib
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import covaria
from covaria.core.errors import InputError
from covaria.view.terminal import notice

COMMANDS = ("classify", "predict", "pca", "discriminant", "line")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"covaria {covaria.__version__}")
        raise typer.Exit


def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find which source each sample came from, how its rows vary, or the line through points."""


def main(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_about)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        app.command()(getattr(importlib.import_module(f"covaria.cli.{name}"), name))
    try:
        app(list(arguments), prog_name="covaria", obj=["covaria", *arguments])
    except SystemExit as stop:
        return int(stop.code or 0)
    except InputError as error:
        notice(f"Error: {error}")
    except MemoryError:
        notice("Error: there is not enough memory. Use fewer columns or classes, or --method lda.")
    return 2


def run() -> None:
    # A name that the terminal's encoding lacks must not end the run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Unwinding, as for Ctrl-C, removes any half-written file.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main(sys.argv[1:]))
