"""A lab's Prefect server, which also serves the results under the store root."""

import asyncio
import gc
import os
import socket
import ssl
import time
from pathlib import Path
from typing import Any

import uvicorn
from prefect import settings
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from patchyard.flows.server.results_site import ResultsSite
from patchyard.storage.files.locations import locate
from patchyard.studies.errors import InputError

_BUSY_SECONDS = 30


def serve(store_root: str, host: str, port: int, cert: Path | None, key: Path | None) -> None:
    """Run until the process is told to stop."""
    secret = settings.get_current_settings().server.api.auth_string
    if not (auth := secret and secret.get_secret_value()):
        raise InputError("The server has no password. Set PREFECT_SERVER_API_AUTH_STRING to one.")
    if not auth.isascii():
        raise InputError(
            "PREFECT_SERVER_API_AUTH_STRING has letters that Prefect's UI cannot send. Choose a "
            "password of ASCII letters, digits and signs."
        )
    site = ResultsSite(locate(store_root), auth)
    if cert or key:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert or "", key)
        except OSError as error:
            raise InputError(
                f"--tls-cert {cert} and --tls-key {key} cannot be used ({error.strerror}). Give a "
                "certificate and its key, as PEM files."
            ) from None
    # The UI then finds the API at whatever address it was itself reached.
    same_origin: Any = {"PREFECT_SERVER_UI_API_URL": "/api"}
    with listen(host, port) as listener, settings.temporary_settings(set_defaults=same_origin):
        gc.disable()  # importing makes a million objects and frees none
        from prefect.server.api.server import create_app

        app: Any = create_app(final=True)
        gc.freeze()
        gc.enable()
        app.router.routes.insert(0, Route("/results/{path:path}", site.page))
        app.api_app.add_route("/patchyard/address", site.address)
        options: dict[str, Any] = {"ssl_certfile": cert, "ssl_keyfile": key, "log_level": "warning"}
        uvicorn.Server(uvicorn.Config(_repeating(app), **options)).run([listener])


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (
            error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        )
        raise InputError(f"--port {port} on {host}: {cause}. Give another.") from None


def _repeating(app: ASGIApp) -> ASGIApp:
    """Repeat a request that is answered with 503, as Prefect's client does and its UI does not.

    SQLite fails at once, whatever its timeout, when a transaction that has read starts to write
    while another one does. Creating a run is such a transaction, and it is rolled back.
    """

    async def repeating(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await app(scope, receive, send)
        received: list[Message] = []
        deadline = time.monotonic() + _BUSY_SECONDS

        async def answered() -> bool:
            unread, busy = received[::-1], False

            async def replay() -> Message:
                if unread:
                    return unread.pop()
                received.append(await receive())
                return received[-1]

            async def unless_busy(message: Message) -> None:
                nonlocal busy
                busy |= message.get("status") == 503 and time.monotonic() < deadline
                if not busy:
                    await send(message)

            try:
                await app(dict(scope), replay, unless_busy)
            except Exception:  # Starlette raises the cause again after it has answered
                if not busy:
                    raise
            return not busy

        while not await answered():
            await asyncio.sleep(0.2)
        return None

    return repeating
