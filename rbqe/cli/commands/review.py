"""`rbqe review`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rbqe.cli.options import Primary, Scores, Seed
from rbqe.core.atomic import sole_writer
from rbqe.core.console import log
from rbqe.core.words import counted

if TYPE_CHECKING:
    from rbqe.review.session import ReviewSession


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
    from rbqe.gate.decisions.record import reviews_path
    from rbqe.gate.gate import Gate
    from rbqe.review.session import ReviewSession
    from rbqe.scores.primary import read_primary_scores

    table, judge = read_primary_scores(scores, primary, seed), Gate.load(gate) if gate else None
    if export:
        _export(ReviewSession(table, images, judge), export)
        return
    from rbqe.review.app import review_server

    # Two reviews of one table would overwrite each other's marks.
    with sole_writer(reviews_path(scores), f"Another `rbqe review` has {scores} open. Use its page, or stop it first."):
        session = ReviewSession(table, images, judge)
        session.marks.save_migration()
        session.marks.warn()
        for notice in session.technical_notices:
            log.warning("%s", notice)
        if audit:
            _draw_audit(session, audit)
        server = review_server(session, port)
        typer.echo(f"Open {server.url}/{'#audit' if audit else ''}")
        typer.echo(f"Each mark is saved at once in {session.marks.path}. Press Ctrl+C to stop.")
        with suppress(KeyboardInterrupt):
            server.serve_forever()


def _draw_audit(session: "ReviewSession", size: int) -> None:
    typer.echo("\n".join(session.plan_audit(size)))
    if min(size, len(session.frames)) == session.marks.audit_size:
        return
    if sys.stdin.isatty():
        typer.confirm("An audit can grow but not shrink. Draw it?", abort=True)
    session.draw_audit(size)


def _export(session: "ReviewSession", out: Path) -> None:
    from rbqe.review.export import export_decisions

    session.marks.warn()
    rows = session.decisions()
    kept_columns, earlier_copy = export_decisions(rows, out)
    typer.echo(f"Wrote {counted(len(rows), 'decision')} to {out}.")
    if kept_columns:
        typer.echo(f"Kept the columns that were added to it: {', '.join(kept_columns)}.")
    if earlier_copy:
        typer.echo(f"Some of its lines changed, so the file as it was is now {earlier_copy}.")
