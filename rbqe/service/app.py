"""The service's routes."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import PlainTextResponse, RedirectResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from rbqe import __version__
from rbqe.core.errors import InputError
from rbqe.core.server import NO_TELEMETRY, answer_errors, refusal
from rbqe.service.dispatcher import Dispatcher
from rbqe.service.judge import Judge
from rbqe.service.limits import Limits
from rbqe.service.schema import JUDGE_BODY, Health, JudgeOptions, Refusal, StreamName, StreamSummary, Verdict

_DESCRIPTION = (
    "Tells whether a segmentation model's mask for a frame can be trusted. Frames are neither stored nor logged. "
    "This is research software, not a medical device."
)
_STATIC = "static-offline-docs"
_REFUSALS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Refusal, "description": "The request is at fault."}}
_BUSY: dict[int | str, dict[str, Any]] = {503: {"model": Refusal, "description": "Too many frames are waiting."}}


def create_app(judge: Judge, token: str | None = None, limits: Limits | None = None) -> FastAPI:
    """The service as an ASGI application. Its OpenAPI page is served whole from here, and calls no other host."""
    # Every address is relative, so that the page also works under a proxy's path prefix.
    about = {"title": "rbqe", "version": __version__, "description": _DESCRIPTION, "servers": [{"url": "."}]}
    app = FastAPIOffline(None, None, static_url=f"/{_STATIC}", telemetry=NO_TELEMETRY, **about)
    limits = limits or Limits()
    dispatcher = Dispatcher(judge, limits.for_volumes() if judge.volumes else limits)
    refusals: dict[type[Exception], Any] = {InputError: _bad_input, RequestValidationError: _bad_option}
    answer_errors(app, refusals, lambda status: dispatcher.metrics.refusals.labels(status).inc())

    async def require_access(request: Request) -> None:
        if refused := refusal(request, token):
            raise refused

    # HTTPBearer only gives the OpenAPI page its field for the token.
    guards = [Depends(require_access), *([Depends(HTTPBearer(auto_error=False))] if token else [])]
    guarded = APIRouter(dependencies=guards, responses=_REFUSALS)

    @guarded.post("/v1/judge", summary="Judge a frame", responses=_BUSY, openapi_extra={"requestBody": JUDGE_BODY})
    async def judge_frame(request: Request, options: Annotated[JudgeOptions, Query()]) -> Verdict:
        """Runs the bundle's models on an image file, and says whether to accept the primary's mask or to review it."""
        return await dispatcher.answer(request, options)

    @guarded.get("/v1/streams/{name}", summary="List a stream's events")
    async def show_stream(name: StreamName) -> StreamSummary:
        """The stretches of frames that raised the stream's alarm. The last one still grows while the alarm is on."""
        return dispatcher.streams.find(name).summary()

    @guarded.delete("/v1/streams/{name}", summary="End a stream")
    async def end_stream(name: StreamName) -> StreamSummary:
        """Returns the stream's events and forgets it, so that the name can serve the next video or patient."""
        return dispatcher.streams.close(name).summary()

    @guarded.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        return Response(generate_latest(dispatcher.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    app.include_router(guarded)

    @app.head("/v1/health", include_in_schema=False)
    @app.get("/v1/health", summary="Check the service")
    async def health(request: Request) -> Health:
        """Answers once the models are loaded. It needs no token, so that a load balancer can ask."""
        return Health(version=__version__, gate=None if refusal(request, token) else judge.summary)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="rbqe",
            swagger_js_url=f"{_STATIC}/swagger-ui-bundle.js",
            swagger_css_url=f"{_STATIC}/swagger-ui.css",
            swagger_favicon_url=f"{_STATIC}/favicon.png",
        )

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    return app


def _bad_input(error: InputError) -> HTTPException:
    return HTTPException(HTTPStatus.BAD_REQUEST, str(error)[:1].upper() + str(error)[1:])


def _bad_option(error: RequestValidationError) -> HTTPException:
    faults = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
    return HTTPException(422, f"The URL cannot be used. {faults}. The page /docs lists the options.")
