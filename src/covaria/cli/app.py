"""`covaria app`: the same jobs as a page in the browser."""

import signal
from typing import Annotated

from cyclopts.validators import Number

from covaria.cli.options import option
from covaria.core.errors import import_extra


def app(
    *,
    port: Annotated[
        int,
        option("N", "The port; by default, any that is free.", validator=Number(gte=0, lte=65535)),
    ] = 0,
    no_browser: Annotated[bool, option("", "Only print the address.")] = False,
) -> None:
    """Open Covaria in the browser, on this machine alone."""
    for module in ("starlette", "uvicorn"):
        import_extra(module, "app")
    from covaria.app.server import serve

    def announce(address: str) -> None:
        print(f"Covaria is running at {address}\nPress Ctrl-C to stop it.", flush=True)

    if hasattr(signal, "SIGHUP"):
        # Closing the terminal must stop the server as Ctrl-C does, so that the copies are removed.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGINT))
    serve(port, not no_browser, announce)
