"""The review page's routes. They answer only the page itself, on this machine."""

from http import HTTPStatus
from importlib.resources import files
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

from rbqe.core.errors import InputError, RbqeError
from rbqe.core.server import NO_TELEMETRY, Server, answer_errors, json_response, refusal
from rbqe.core.stored import describe_invalid
from rbqe.gate.decisions.record import Mark, Note
from rbqe.review.cards import Filter
from rbqe.review.export import decisions_csv
from rbqe.review.pictures import View
from rbqe.review.session import ReviewSession

LARGEST_REQUEST = 65_536
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_FILES = {file.name: file for file in (files("rbqe.review") / "templates").iterdir()}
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
    note: Note = Note()


class _Marking(BaseModel):
    edition: str
    blind: bool
    changes: list[_Change]


class _Aside(BaseModel):
    edition: str
    frame: NonNegativeInt
    aside: bool


class _AuditSize(BaseModel):
    size: PositiveInt


def review_server(session: ReviewSession, port: int = 0) -> Server:
    app = FastAPI(openapi_url=None, telemetry=NO_TELEMETRY, dependencies=[Depends(_require_own_page)])
    answer_errors(
        app,
        {
            RbqeError: lambda error: HTTPException(HTTPStatus.CONFLICT, str(error)),
            ValidationError: lambda error: HTTPException(HTTPStatus.BAD_REQUEST, describe_invalid(error)),
            RequestValidationError: lambda error: HTTPException(HTTPStatus.BAD_REQUEST, describe_invalid(error)),
            Exception: lambda _: HTTPException(500, "rbqe review failed at this. Its terminal shows why."),
        },
    )

    @app.get("/state")
    def state() -> Response:
        return json_response(session.state())

    @app.get("/cards/queue")
    def queue_cards(wanted: Annotated[Filter, Query()]) -> Response:
        return json_response(session.queue_cards(wanted))

    @app.get("/cards/audit")
    def audit_cards() -> Response:
        return json_response(session.audit_cards())

    @app.get("/audit-plan")
    def plan_audit(audit: Annotated[_AuditSize, Query()]) -> Response:
        return json_response(session.plan_audit(audit.size))

    @app.get("/audit-pictures")
    def check_audit(audit: Annotated[_AuditSize, Query()]) -> None:
        session.check_audit(audit.size)

    @app.get("/decisions.csv")
    def decisions() -> Response:
        return Response(decisions_csv(session.decisions()), media_type="text/csv")

    @app.get("/frames/{position:int}")
    def frame(position: int, view: Annotated[View, Query()]) -> Response:
        if position >= len(session.frames):
            raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such frame.")
        return json_response(session.show(position, view))

    @app.get("/{name:path}")
    def page_file(name: str) -> Response:
        if not (file := _FILES.get(name or "review.html")):
            raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such page.")
        return Response(file.read_bytes(), media_type=_TYPES[file.name.rpartition(".")[2]])

    @app.post("/audit")
    def draw_audit(body: Annotated[bytes, Depends(_small_json)]) -> None:
        session.draw_audit(_AuditSize.model_validate_json(body).size)

    def require_current(edition: str, *positions: int) -> None:
        if edition != session.edition or any(position >= len(session.frames) for position in positions):
            raise InputError("The review was started again after this page was opened. Reload the page.")

    @app.post("/marks")
    def save_marks(body: Annotated[bytes, Depends(_small_json)]) -> str | None:
        marking = _Marking.model_validate_json(body)
        marks, before, notes = (
            {change.frame: getattr(change, field) for change in marking.changes} for field in ("mark", "before", "note")
        )
        require_current(marking.edition, *marks)
        return session.change(marks, before, blind=marking.blind, notes=notes)

    @app.post("/aside")
    def put_aside(body: Annotated[bytes, Depends(_small_json)]) -> None:
        wish = _Aside.model_validate_json(body)
        require_current(wish.edition, wish.frame)
        session.put_aside(wish.frame, wish.aside)

    return Server(app, "127.0.0.1", port, _HEADERS)


async def _require_own_page(request: Request) -> None:
    if refused := refusal(request, token=None):
        raise refused


async def _small_json(request: Request) -> bytes:
    """FastAPI's own reading of a body has no limit, and comes before any check of the caller."""
    headers = request.headers
    too_long = "transfer-encoding" in headers or int(headers.get("content-length", 0)) > LARGEST_REQUEST
    if too_long or headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"Send at most {LARGEST_REQUEST} bytes of JSON, and their number.")
    return await request.body()
