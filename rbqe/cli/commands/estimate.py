"""`rbqe estimate`."""

from pathlib import Path
from typing import Annotated

import typer

from rbqe.cli.commands.calibrate import IndependentFrames
from rbqe.cli.options import Primary, Seed
from rbqe.core.atomic import write_text
from rbqe.core.errors import InputError

TABLE, PAGE = "estimates.csv", "report.html"


def estimate(
    scores: Annotated[list[Path], typer.Argument(help="Tables that a gate has judged.", metavar="SCORES.csv...")],
    out: Annotated[Path, typer.Option(help=f"The folder for {TABLE} and {PAGE}.", metavar="DIR")],
    by: Annotated[
        str, typer.Option(help="A row for each value of this column, which may be one of yours.", metavar="COLUMN")
    ] = "dataset",
    gate: Annotated[
        Path | None, typer.Option(help="Use this gate, not the one that judged the tables.", metavar="gate.json")
    ] = None,
    independent_frames: IndependentFrames = False,
    images: Annotated[
        Path | None, typer.Option(help="The frames' folder or video, if the tables do not know it.", metavar="DIR")
    ] = None,
    gallery: Annotated[bool, typer.Option(help="Embed the worst frames in the report.")] = True,
    primary: Primary = None,
    seed: Seed = None,
) -> None:
    """Estimate how your model is doing on frames without labels, and whether that has changed."""
    from rbqe.gate.calibration.tables import read_calibration_tables
    from rbqe.gate.gate import Gate
    from rbqe.report.estimates import describe_estimates
    from rbqe.scores.write import write_csv
    from rbqe.workflows import estimate as workflow

    if (out / TABLE).resolve() in map(Path.resolve, scores) or ((out / PAGE).exists() and not (out / TABLE).exists()):
        raise InputError(f"The estimates would overwrite another file in {out}. Give --out a folder of their own.")
    tables = read_calibration_tables(scores, primary, seed)
    found = workflow.estimate(tables, by, Gate.load(gate) if gate else None, independent_frames)
    page = found.page(images, gallery)
    write_csv(out / TABLE, list({column: None for row in found.rows for column in row}), found.rows)
    write_text(out / PAGE, page)
    lines = describe_estimates(found.by, found.rows, found.gate)
    typer.echo("\n".join([*lines, *found.notices, f"Wrote {out / TABLE} and {out / PAGE}."]))
