"""The routes of the app, behind an address that only its user has."""

import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
)
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from covaria.app import downloads, views
from covaria.app.study import Study
from covaria.core.errors import InputError

MOST_BYTES = 50 * 2**20
TOO_LARGE = (
    f"The app takes files of up to {MOST_BYTES // 2**20} MB. For a larger one, type this in a "
    "terminal: covaria classify FILE --label COLUMN --report report.html"
)
ACTIONS = {
    "adopt",
    "again",
    "cancel",
    "clear",
    "edit",
    "example",
    "job",
    "refine",
    "set",
    "swap",
    "undo",
    "use",
}
# A page that waits for work hears of its progress this often, in seconds.
PATIENCE = 0.3
POLICY = (
    "default-src 'none'; connect-src 'self'; frame-src 'self'; img-src data: blob:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'; frame-ancestors 'self'"
)
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


def routes(study: Study) -> list[Route]:
    dropped: list[Path] = []

    def page(request: Request) -> Response:
        return HTMLResponse(
            views.TEMPLATES.get_template("app.html").render(
                most_bytes=MOST_BYTES, too_large=TOO_LARGE
            )
        )

    def view(request: Request) -> Response:
        work, version = study.work, study.version
        if not work.ended.wait(PATIENCE):
            return JSONResponse({"share": work.share})
        return JSONResponse({"html": views.panels(study), "version": version})

    async def act(request: Request) -> Response:
        if (action := request.path_params["action"]) not in ACTIONS:
            return Response(status_code=404)
        await run_in_threadpool(getattr(study, action), **await request.json())
        return JSONResponse({})

    async def upload(request: Request) -> Response:
        """Files wait until the last of those that were dropped together."""
        if not 0 <= int(request.headers.get("content-length", -1)) <= MOST_BYTES:
            return JSONResponse({"error": TOO_LARGE}, 413)
        asked = request.query_params
        name = PureWindowsPath(asked.get("name", "")).name.replace("\0", "").lstrip(".")[-120:]
        with (path := study.new_folder() / (name or "table")).open("wb") as copy:
            async for block in request.stream():
                copy.write(block)
        dropped[int(asked.get("number", 0)) :] = [path]
        if "more" not in asked:
            study.open(dropped, as_unknown="unknown" in asked)
        return JSONResponse({})

    def plot(request: Request) -> Response:
        return JSONResponse(views.plot(study, *map(request.query_params.get, "xy")))

    def row(request: Request) -> Response:
        return JSONResponse({"html": views.row(study, request.path_params["number"])})

    def download(request: Request) -> Response:
        path = downloads.written(study, request.path_params["kind"])
        return FileResponse(path, filename=path.name)

    def report(request: Request) -> Response:
        return FileResponse(downloads.written(study, "report"))

    return [
        Route("/", page),
        Route("/view", view),
        Route("/do/{action}", act, methods=["POST"]),
        Route("/file", upload, methods=["PUT"]),
        Route("/plot", plot),
        Route("/row/{number:int}", row),
        Route("/download/{kind}", download),
        Route("/report", report),
    ]


def application(study: Study, secret: str, port: int) -> ASGIApp:
    def refusal(request: Request, error: Any) -> Response:
        return JSONResponse({"error": study.without_folders(views.in_words(error))}, 400)

    inner = Starlette(
        routes=[Mount(f"/{secret}", routes=routes(study))], exception_handlers={InputError: refusal}
    )
    hosts = {f"{name}:{port}".encode() for name in ("127.0.0.1", "localhost")}
    origins = {b"http://" + host for host in hosts}

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *HEADERS]
            await send(message)

        headers, given = dict(scope["headers"]), f"{scope['path']}/".split("/")[1]
        is_ours = headers.get(b"host") in hosts and {headers.get(b"origin")} <= {None, *origins}
        answer: ASGIApp = inner
        if not (is_ours and secrets.compare_digest(given.encode(), secret.encode())):
            answer = PlainTextResponse("Open the full address that Covaria printed.", 403)
        await answer(scope, receive, send_with_headers)

    return guarded


def serve(port: int, opens_browser: bool, announce: Callable[[str], None]) -> None:
    """Until it is interrupted. Its folder, with every copy of a file, then goes."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another.") from None
    with (
        listener,
        tempfile.TemporaryDirectory(prefix="covaria-", ignore_cleanup_errors=True) as folder,
    ):
        secret, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        address = f"http://127.0.0.1:{port}/{secret}/"
        app = application(Study(Path(folder)), secret, port)
        announce(address)
        if opens_browser:
            # Other users of the machine can read a browser's arguments, but not this folder.
            door = Path(folder, "open.html")
            door.write_text(f'<meta http-equiv="refresh" content="0; url={address}">')
            threading.Thread(target=webbrowser.open, args=[door.as_uri()], daemon=True).start()
        settings = uvicorn.Config(
            app, log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=1
        )
        uvicorn.Server(settings).run([listener])
