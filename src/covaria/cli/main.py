"""The `covaria` command: it imports only the job that is run."""

import gc
import importlib.util
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import covaria
from covaria.core.errors import InputError


def main(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    if [*arguments] == ["--version"]:
        print(f"covaria {covaria.__version__}")
        return 0
    from covaria.cli.commands import dispatch
    from covaria.cli.terminal import notice

    try:
        with suppress(SystemExit):  # after the help
            dispatch(arguments)
        sys.stdout.flush()
    except InputError as error:
        notice(f"Error: {error.message}")
    except MemoryError:
        notice("Error: there is not enough memory. Use fewer columns or classes, or --method lda.")
    except BrokenPipeError:
        sys.stdout = None  # The reader has gone, and a last flush would only fail again.
        return 141
    except OSError as error:
        sys.stdout = None
        notice(f"Error: {error.filename or 'the output'} cannot be written: {error.strerror}.")
    else:
        return 0
    return 2


def _put_off_numpy_tools() -> None:
    """Load numpy.f2py and numpy.testing lazily: SciPy triggers both, at a tenth of a short run."""
    import numpy as np

    for name in ("f2py", "testing"):
        spec = None if f"numpy.{name}" in sys.modules else importlib.util.find_spec(f"numpy.{name}")
        if spec is not None and spec.loader is not None:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name, module)


def _keep_freed_memory() -> None:
    """glibc gives freed arrays back at once, and faulting them in again takes a sixth of a fit."""
    import ctypes

    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD, in megabytes
        for parameter, size in ((-1, 32), (-2, 8), (-3, 16)):
            mallopt(parameter, size * 2**20)


def run() -> None:
    if sys.stdout is None:
        print("Error: standard output is closed. Send it to /dev/null instead.", file=sys.stderr)
        sys.exit(2)
    # A name that the terminal's encoding lacks must not end the run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Unwinding, as for Ctrl-C, removes any half-written file.
    for ending in {signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)}:
        if signal.getsignal(ending) != signal.SIG_IGN:  # As nohup leaves it.
            signal.signal(ending, signal.default_int_handler)
    # Collect garbage rarely: imports create many objects and free none.
    gc.set_threshold(200_000)
    try:
        if len(sys.argv) > 2:
            _put_off_numpy_tools()
            _keep_freed_memory()
        status = main(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    gc.freeze()
    sys.exit(status)
