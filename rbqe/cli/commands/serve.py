"""`rbqe serve`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from rbqe.cli import options
from rbqe.service.limits import Limits


def serve(
    bundle: Annotated[Path, typer.Argument(help="The folder that `rbqe fit` wrote.", metavar="BUNDLE")],
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but this machine's own needs a token in RBQE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port to listen on; 0 takes a free one.", min=0, max=65535)] = 8000,
    max_pending: Annotated[
        int, typer.Option(help="The frames that may wait at once. Further ones get a 503.", min=1, metavar="N")
    ] = Limits.pending_requests,
    backend: Annotated[
        str | None, typer.Option(help="auto, openvino or onnxruntime; by default the gate's.", metavar="NAME")
    ] = None,
    plugins: options.Plugins = None,
) -> None:
    """Serve a bundle over HTTP: send an image file to /v1/judge, and get its verdict as JSON."""
    from rbqe.core.server import TOKEN_VARIABLE
    from rbqe.workflows.serve import serve_bundle

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None

    def announce(address: str) -> None:
        header = f' -H "Authorization: Bearer ${TOKEN_VARIABLE}"' if token else ""
        typer.echo(f"Serving {bundle} at {address}. Press Ctrl+C to stop.")
        typer.echo(f"Judge a frame with: curl{header} --data-binary @frame.jpg {address}/v1/judge")
        typer.echo(f"The API is described at {address}/docs")

    limits = Limits(pending_requests=max_pending)
    with suppress(KeyboardInterrupt):
        serve_bundle(
            bundle, host, port, token=token, backend=backend, plugins=plugins or [], limits=limits, on_ready=announce
        )
