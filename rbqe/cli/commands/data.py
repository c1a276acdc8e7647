"""`rbqe data`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, help="List, check and download data sets.")
DataDir = Annotated[Path, typer.Option("--data-dir", envvar="RBQE_DATA", help="The folder that holds the data sets.")]


@app.command("list")
def list_datasets(data_dir: DataDir = Path("data")) -> None:
    """Show the paper's five data sets, and how much of each is here."""
    from rbqe.workflows.data.check import describe_known

    typer.echo("\n".join(describe_known(data_dir)))


@app.command()
def check(
    folder: Annotated[Path | None, typer.Argument(help="The same as --data-dir, or one data set.")] = None,
    data_dir: DataDir = Path("data"),
    train: Annotated[str, typer.Option(help="The training set, which no other may overlap.")] = "Kvasir-SEG",
) -> None:
    """Read every file, and report counts, unpaired files, duplicates and overlap with the training set."""
    from rbqe.workflows.data.check import check_data

    problems = check_data(folder or data_dir, train)
    typer.echo("\n".join(problems.lines))
    raise typer.Exit(1 if problems.faults else 0)


@app.command()
def download(
    names: Annotated[list[str] | None, typer.Argument(help="Data sets.", show_default="all five")] = None,
    data_dir: DataDir = Path("data"),
    url: Annotated[str | None, typer.Option(help="A mirror of Kvasir-SEG's archive. Its checksum must match.")] = None,
    archive: Annotated[
        list[Path] | None,
        typer.Option(help="A zip file to unpack instead, such as kvasir-seg.zip or PraNet's TestDataset.zip."),
    ] = None,
) -> None:
    """Download Kvasir-SEG, and say where to get the test sets. It also unpacks archives that you saved."""
    from rbqe.workflows.data.download import download_datasets

    for paragraph in download_datasets(names or [], data_dir, url, archive or []):
        typer.echo(paragraph)
