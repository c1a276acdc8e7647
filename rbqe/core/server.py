"""What the service and the review page share: how they listen, whom they answer, and how they refuse."""

import asyncio
import ipaddress
import json
import re
import secrets
import socket
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from uvicorn.protocols.http.h11_impl import H11Protocol

from rbqe.core.errors import InputError

TOKEN_VARIABLE = "RBQE_TOKEN"
SHORTEST_TOKEN = 16
HEADER_SECONDS = 10
MOST_SILENT = 256
"""Beyond this many connections that owe their headers, the oldest is closed. A process often gets only 1,024."""
NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
"""FastAPI would hand each URL, and so a stream's or a patient's name, to any OpenTelemetry provider in the process."""
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")
_SECONDS_TO_FINISH = 10
_MAKE_ONE = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'


def is_loopback(host: str | None) -> bool:
    """Whether `host` is this machine alone. No name is looked up, so any name but `localhost` is not.

    >>> [is_loopback(host) for host in ("localhost", "127.0.0.1", "::1", "0.0.0.0", "server")]
    [True, True, True, False, False]
    """
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def require_token(host: str, token: str | None) -> None:
    """Refuse to listen beyond this machine without a token, and anywhere with a weak one."""
    if token is None and not is_loopback(host):
        raise InputError(
            f"Other machines can reach --host {host}, so the service needs a token. "
            f"Set the environment variable {TOKEN_VARIABLE}. {_MAKE_ONE}"
        )
    if token is not None and (len(token) < SHORTEST_TOKEN or not token.isascii()):
        raise InputError(f"{TOKEN_VARIABLE} must have at least {SHORTEST_TOKEN} ASCII characters. {_MAKE_ONE}")


def refusal(request: Request, token: str | None) -> HTTPException | None:
    """Why this caller is refused, if it is. With a token, whoever has it may ask; without, only this machine."""
    if token is not None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), token.encode()):
            return None
        message = "Send the service's token in the header `Authorization: Bearer TOKEN`."
        return HTTPException(HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": "Bearer"})
    # A web page can post to this machine, or point its own name at it. Either shows in these headers.
    # `request.url` would not do, since it puts the server's own address in the place of a Host that it cannot parse.
    host = request.headers.get("host", request.url.netloc).lower()
    own_origin = f"{request.url.scheme}://{host}"
    is_direct = not any(name in request.headers for name in _PROXY_HEADERS)
    if (
        is_direct
        and is_loopback(re.sub(r":\d+$", "", host).strip("[]"))
        and request.headers.get("origin") in (None, own_origin)
    ):
        return None
    message = f"Without a token, rbqe answers only to localhost. For `rbqe serve` behind a proxy, set {TOKEN_VARIABLE}."
    return HTTPException(HTTPStatus.FORBIDDEN, message)


def json_response(value: object, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None) -> Response:
    """In ASCII, so that it can hold a file name that is not valid Unicode."""
    return Response(json.dumps(value, separators=(",", ":")), status, headers, "application/json")


def answer_errors(
    app: FastAPI,
    refusals: Mapping[type[Exception], Callable[[Any], HTTPException]],
    on_refusal: Callable[[int], None] = lambda status: None,
) -> None:
    """Answer each kind of error as `refusals` says. The body of every refusal is one sentence in `detail`."""

    async def answer(as_refusal: Callable[[Any], HTTPException], _: Request, error: Exception) -> Response:
        refused = as_refusal(error)
        on_refusal(int(refused.status_code))
        return json_response({"detail": refused.detail}, refused.status_code, refused.headers)

    app.add_exception_handler(HTTPException, partial(answer, lambda refused: refused))
    for kind, as_refusal in refusals.items():
        app.add_exception_handler(kind, partial(answer, as_refusal))


class _TimedHeaders(H11Protocol):
    """Left to itself, uvicorn waits for a request's headers for ever."""

    silent: dict["_TimedHeaders", asyncio.TimerHandle]
    """Of one server, oldest first."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._expect_headers()

    def on_response_complete(self) -> None:
        self._expect_headers()
        super().on_response_complete()

    def handle_events(self) -> None:
        super().handle_events()
        if self.cycle and not self.cycle.response_complete:
            self._stop_waiting()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _expect_headers(self) -> None:
        self._stop_waiting()
        self.silent[self] = self.loop.call_later(HEADER_SECONDS, self._give_up)
        if len(self.silent) > MOST_SILENT:
            next(iter(self.silent))._give_up()

    def _stop_waiting(self) -> None:
        if timer := self.silent.pop(self, None):
            timer.cancel()

    def _give_up(self) -> None:
        self._stop_waiting()
        self.transport.close()


class Server(uvicorn.Server):
    """It holds its port from the start, so its `url` can be given out before it runs. Each answer gets `headers`."""

    def __init__(self, app: FastAPI, host: str, port: int, headers: Mapping[str, str] | None = None) -> None:
        family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
        try:
            self.listener = socket.create_server((host, port), family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            options = "--port" if is_loopback(host) else "--port or --host"
            raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another {options}.") from error
        # Connections inherit it. Without it, each answer's body would wait 40 ms for its headers to be acknowledged.
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{name}:{self.listener.getsockname()[1]}"
        # The access log is off, since a URL may name a patient.
        settings: dict[str, Any] = {"access_log": False, "log_level": "warning", "server_header": False}
        settings |= {"http": type("Protocol", (_TimedHeaders,), {"silent": {}}), "proxy_headers": False}
        # asyncio accepts this many at once, before any silent one can be closed.
        settings["backlog"] = MOST_SILENT // 2
        fixed = list(headers.items()) if headers else None
        super().__init__(uvicorn.Config(app, headers=fixed, timeout_graceful_shutdown=_SECONDS_TO_FINISH, **settings))

    def serve_forever(self) -> None:
        """Answer until the process is stopped, or `should_exit` is set."""
        with self.listener:
            self.run([self.listener])
