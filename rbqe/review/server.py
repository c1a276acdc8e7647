"""The review page's server. It listens on loopback only, and answers only its own page."""

import csv
import io
import json
import os
import re
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from typing import Any

from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

from rbqe.core.errors import InputError, RbqeError
from rbqe.core.stored import describe_invalid
from rbqe.gate.decisions import Mark
from rbqe.review.pictures import VIEWS
from rbqe.review.session import EXPORT_COLUMNS, ReviewSession
from rbqe.scores.write import cell

LARGEST_REQUEST = 4096
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_FRAME_PATH = re.compile(rf"/frames/(\d{{1,9}})(?:/({'|'.join(VIEWS)})\.jpg)?")
_PAGES = {
    "/": ("review.html", "text/html"),
    "/review.css": ("review.css", "text/css"),
    "/review.js": ("review.js", "text/javascript"),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Marking(BaseModel):
    edition: str
    frame: NonNegativeInt
    mark: Mark | None


class _Drawing(BaseModel):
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
        session, path = self.server.session, self.path.partition("?")[0]
        if path in _PAGES:
            name, kind = _PAGES[path]
            self._send((files("rbqe.review") / "templates" / name).read_bytes(), f"{kind}; charset=utf-8")
        elif path == "/state":
            self._send_json(session.state())
        elif path == "/decisions.csv":
            text = io.StringIO()
            rows = ([cell(row[column]) for column in EXPORT_COLUMNS] for row in session.decisions())
            csv.writer(text, lineterminator="\n").writerows([EXPORT_COLUMNS, *rows])
            self._send(text.getvalue().encode(), "text/csv; charset=utf-8")
        elif not (frame := _FRAME_PATH.fullmatch(path)) or int(frame[1]) >= len(session.frames):
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")
        elif not frame[2]:
            self._send_json(session.pictures.details(int(frame[1])))
        elif picture := session.pictures.jpeg(int(frame[1]), frame[2]):
            self._send(picture, "image/jpeg")
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no picture of this frame.")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 9 and int(length) <= LARGEST_REQUEST):
            return self._refuse(HTTPStatus.BAD_REQUEST, f"Send at most {LARGEST_REQUEST} bytes, and their number.")
        body = self.rfile.read(int(length))
        if self.path not in ("/mark", "/audit") or self.headers.get_content_type() != "application/json":
            return self._refuse(HTTPStatus.BAD_REQUEST, "Send JSON to /mark or /audit.")
        try:
            self._change(body)
        except ValidationError as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, describe_invalid(error))
        except RbqeError as error:
            return self._refuse(HTTPStatus.CONFLICT, str(error))
        return self._send_json({})

    def _change(self, body: bytes) -> None:
        session = self.server.session
        if self.path == "/audit":
            session.draw_audit(_Drawing.model_validate_json(body).size)
            return
        marking = _Marking.model_validate_json(body)
        if marking.edition != session.edition or marking.frame >= len(session.frames):
            raise InputError("The table has changed since this page was opened. Reload the page.")
        session.mark(marking.frame, marking.mark)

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
