"""The routes of the app, behind an address that only its user has."""

import io
import json
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from functools import partial
from pathlib import Path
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

from covaria.app import downloads, explore, views
from covaria.app.files import MOST_BYTES, MOST_FILES, private_folder
from covaria.app.work import Work
from covaria.app.workbench import ACTIONS, StaleError, Workbench
from covaria.core.errors import InputError

TOO_LARGE = (
    f"The app takes up to {MOST_BYTES // 2**20} MB in {MOST_FILES:,} files at a time. For more, "
    "type this in a terminal: covaria classify FILE --label COLUMN --report report.html"
)
# A page that waits for work hears of its progress this often, in seconds.
PATIENCE = 0.6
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


def routes(bench: Workbench) -> list[Route]:
    def page(request: Request) -> Response:
        limits = {"bytes": MOST_BYTES, "files": MOST_FILES, "refusal": TOO_LARGE}
        return HTMLResponse(views.TEMPLATES.get_template("app.html").render(limits=limits))

    def view(request: Request) -> Response:
        bench.work.ended.wait(PATIENCE)
        with bench.lock:
            work = bench.work
            progress = None if work.ended.is_set() else {"stage": work.stage, "share": work.share}
            html = views.panels(bench, is_running=progress is not None)
            return JSONResponse({"state": bench.state, "progress": progress, "html": html})

    def change(request: Request, action: Callable[[], None]) -> Response:
        with bench.at(request.path_params["state"]):
            action()
            return JSONResponse({"state": bench.state})

    async def act(request: Request) -> Response:
        if (name := request.path_params["action"]) not in ACTIONS:
            return Response(status_code=404)
        action = partial(getattr(bench, name), **await request.json())
        return await run_in_threadpool(change, request, action)

    async def drop(request: Request) -> Response:
        """The body is a line of JSON with each file's name and size, and then their contents."""
        if not 0 <= int(request.headers.get("content-length", -1)) <= 1.1 * MOST_BYTES:
            return JSONResponse({"error": TOO_LARGE}, 413)
        body = io.BytesIO(await request.body())
        contents = ((name, body.read(size)) for name, size in json.loads(body.readline()))
        return await run_in_threadpool(change, request, partial(bench.drop, contents))

    def showing(show: Callable[..., Any]) -> Callable[[Request], Response]:
        """`show` gets the work of the state that is named, and the path's other parts."""

        def answer(request: Request) -> Response:
            asked = dict(request.path_params)
            with bench.at(asked.pop("state")) as work:
                pass
            shown = show(work, **asked)
            if isinstance(shown, Path):
                return FileResponse(shown, filename=shown.name)
            if isinstance(shown, str):
                return HTMLResponse(bench.without_folders(shown))
            return Response(shown) if isinstance(shown, bytes) else JSONResponse(shown)

        return answer

    def download(work: Work, kind: str) -> Path:
        with explore.DRAWING:
            path = downloads.written(work, kind, bench.new_folder())
        if kind == "report":
            path.write_text(bench.without_folders(path.read_text("utf-8")), "utf-8")
        return path

    shown: dict[str, Callable[..., Any]] = {
        "answer/{pictures:int}": views.answer,
        "table/{part}/{top:int}/{left:int}": views.table,
        "rows": explore.rows,
        "axis/{number:int}": explore.axis,
        "colouring/{kind}/{number:int}": explore.colouring,
        "overview": explore.overview,
        "row/{number:int}": explore.row,
        "profile/{number:int}": explore.profile,
        "report": lambda work: download(work, "report").read_text("utf-8"),
        "download/{kind}": download,
    }
    return [
        Route("/", page),
        Route("/view", view),
        Route("/alive", lambda _: Response(status_code=204)),
        Route("/{state:int}/do/{action}", act, methods=["POST"]),
        Route("/{state:int}/drop", drop, methods=["POST"]),
        *(Route(f"/{{state:int}}/{path}", showing(show)) for path, show in shown.items()),
    ]


def application(bench: Workbench, secret: str, port: int) -> ASGIApp:
    def refusal(request: Request, error: Any) -> Response:
        status = 409 if isinstance(error, StaleError) else 400
        return JSONResponse({"error": views.message(bench, error)}, status)

    inner = Starlette(
        routes=[Mount(f"/{secret}", routes=routes(bench))], exception_handlers={InputError: refusal}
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
    with listener, private_folder() as folder:
        secret, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        address = f"http://127.0.0.1:{port}/{secret}/"
        app = application(Workbench(folder), secret, port)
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
