"""`rbqe review`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from rbqe.cli.options import Primary, Scores, Seed


def review(
    scores: Scores,
    images: Annotated[
        Path | None, typer.Option(help="The frames' folder or video, if the table does not know it.", metavar="DIR")
    ] = None,
    gate: Annotated[
        Path | None, typer.Option(help="Flag frames by this gate, not the table's verdicts.", metavar="gate.json")
    ] = None,
    audit: Annotated[
        int | None, typer.Option(help="Draw this many frames at random, to label for `calibrate`.", min=1, metavar="N")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(help="Write the decisions so far as a CSV, and stop.", metavar="FILE")
    ] = None,
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1; 0 takes a free one.", min=0, max=65535)] = 0,
    primary: Primary = None,
    seed: Seed = None,
) -> None:
    """Serve a local page on which to mark flagged frames, or a random audit, right or wrong."""
    from rbqe.gate.calibration.selection import select
    from rbqe.gate.gate import Gate
    from rbqe.review.server import ReviewServer
    from rbqe.review.session import ReviewSession, sole_reviewer

    selection, judge = select(scores, primary, seed), Gate.load(gate) if gate else None
    if export:
        typer.echo(f"Wrote {ReviewSession(selection, images, judge).export(export):,} decisions to {export}.")
        return
    with sole_reviewer(scores):
        session = ReviewSession(selection, images, judge)
        if audit:
            session.draw_audit(audit)
        with ReviewServer(session, port) as server, suppress(KeyboardInterrupt):
            typer.echo(f"Open {server.url}{'#audit' if audit else ''}")
            typer.echo(f"Each decision is saved at once in {session.path}. Press Ctrl+C to stop.")
            server.serve_forever()
