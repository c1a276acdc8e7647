"""The review page's server. It listens on loopback only, and answers only its own page."""

import json
import os
import re
import sys
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

from rbqe.core.errors import InputError, RbqeError
from rbqe.core.stored import describe_invalid
from rbqe.gate.decisions import Mark
from rbqe.review.cards import Filter
from rbqe.review.export import decisions_csv
from rbqe.review.pictures import View
from rbqe.review.session import ReviewSession

LARGEST_REQUEST = 65_536
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_FRAME_PATH = re.compile(r"/frames/(\d{1,9})")
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_FILES = {f"/{file.name}": file for file in (files("rbqe.review") / "templates").iterdir()}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Change(BaseModel):
    frame: NonNegativeInt
    mark: Mark | None
    before: Mark | None


class _Marking(BaseModel):
    edition: str
    blind: bool
    changes: list[_Change]


class _AuditSize(BaseModel):
    size: PositiveInt


class ReviewServer(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64
    # On Windows this flag would let two servers share a port.
    allow_reuse_address = os.name == "posix"

    def __init__(self, session: ReviewSession, port: int = 0) -> None:
        self.session = session
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from error
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A browser drops the picture that it was loading whenever the reviewer moves on.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer

    def parse_request(self) -> bool:
        """Another site can point its own name at 127.0.0.1, or post to it. Either shows in these headers."""
        if not super().parse_request():
            return False
        host = self.headers.get("Host", "")
        if _OWN_HOST.fullmatch(host) and self.headers.get("Origin") in (None, f"http://{host}"):
            return True
        self._refuse(HTTPStatus.FORBIDDEN, f"Open {self.server.url} instead.")
        return False

    def do_GET(self) -> None:
        self._answer(self._get)

    def do_POST(self) -> None:
        self._answer(self._post)

    def _answer(self, handle: Callable[[ReviewSession], None]) -> None:
        try:
            handle(self.server.session)
        except ValidationError as error:
            self._refuse(HTTPStatus.BAD_REQUEST, describe_invalid(error))
        except RbqeError as error:
            self._refuse(HTTPStatus.CONFLICT, str(error))
        except Exception:
            # Without an answer, the page would report that the server has stopped.
            self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, "rbqe review failed at this. Its terminal shows why.")
            raise

    def _get(self, session: ReviewSession) -> None:
        path, _, fields = self.path.partition("?")
        query = dict(parse_qsl(fields, keep_blank_values=True))
        if file := _FILES.get("/review.html" if path == "/" else path):
            self._send(file.read_bytes(), f"{_TYPES[file.name.rpartition('.')[2]]}; charset=utf-8")
        elif path == "/state":
            self._send_json(session.state())
        elif path == "/cards/queue":
            self._send_json(session.queue_cards(Filter.model_validate(query)))
        elif path == "/cards/audit":
            self._send_json(session.audit_cards())
        elif path == "/audit-plan":
            self._send_json(session.plan_audit(_AuditSize.model_validate(query).size))
        elif path == "/decisions.csv":
            self._send(decisions_csv(session.decisions()), "text/csv; charset=utf-8")
        elif (frame := _FRAME_PATH.fullmatch(path)) and int(frame[1]) < len(session.frames):
            self._send_json(session.show(int(frame[1]), View.model_validate(query)))
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _post(self, session: ReviewSession) -> None:
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 9 and int(length) <= LARGEST_REQUEST):
            return self._refuse(HTTPStatus.BAD_REQUEST, f"Send at most {LARGEST_REQUEST} bytes, and their number.")
        body = self.rfile.read(int(length))
        if self.path not in ("/marks", "/audit") or self.headers.get_content_type() != "application/json":
            return self._refuse(HTTPStatus.BAD_REQUEST, "Send JSON to /marks or /audit.")
        if self.path == "/audit":
            session.draw_audit(_AuditSize.model_validate_json(body).size)
            return self._send_json({})
        marking = _Marking.model_validate_json(body)
        if marking.edition != session.edition or any(change.frame >= len(session.frames) for change in marking.changes):
            raise InputError("The review was started again after this page was opened. Reload the page.")
        marks = {change.frame: change.mark for change in marking.changes}
        session.change(marks, {change.frame: change.before for change in marking.changes}, blind=marking.blind)
        return self._send_json({})

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(message.encode(), "text/plain; charset=utf-8", status)

    def _send_json(self, value: object) -> None:
        self._send(json.dumps(value, separators=(",", ":")).encode(), "application/json")

    def _send(self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""
