"""`rbqe verify`."""

from pathlib import Path
from typing import Annotated

import typer

from rbqe.cli.commands.calibrate import Tables
from rbqe.cli.options import Plugins, Primary, Seed
from rbqe.core.errors import RbqeError
from rbqe.core.words import counted

_STATUS_TEXT = {
    "kept": ": promise kept",
    "missed": ": promise missed, by no more than chance can explain",
    "broken": ": promise BROKEN",
    "untested": "",
}


def verify(
    gate: Annotated[Path, typer.Argument(help="A gate from `rbqe calibrate` or `rbqe fit`.", metavar="gate.json")],
    scores: Tables,
    primary: Primary = None,
    seed: Seed = None,
    plugin: Plugins = None,
) -> None:
    """Check a gate on new labelled frames, for each data set. It fails if the promise is broken."""
    from rbqe.gate.calibration.tables import read_calibration_tables
    from rbqe.gate.gate import Gate
    from rbqe.gate.summary import describe_gate, describe_rates
    from rbqe.signals.plugins import load_plugins
    from rbqe.workflows.verify import verify as run

    load_plugins(plugin or [])
    loaded = Gate.load(gate)
    checks = run(loaded, read_calibration_tables(scores, primary, seed))
    lines = describe_gate(loaded)
    for check in checks:
        groups = f" in {counted(check.groups, 'group')}" if check.groups else ""
        lines += ["", f"{check.name}, {check.rates['accepted'].frames:,} frames{groups}{_STATUS_TEXT[check.status]}"]
        lines += describe_rates({name: rate.counted for name, rate in check.rates.items()})
        if loaded.dice_estimate and check.dice_error is not None:
            lines.append(
                f"    The interval promises {loaded.dice_estimate.coverage:.0%}. On average it is "
                f"{check.dice_width:.2f} wide, and the estimate is off by {check.dice_error:.3f}."
            )
    typer.echo("\n".join(lines))
    if broken := [check.name for check in checks if check.status == "broken"]:
        raise RbqeError(f"The gate's promise is broken on: {', '.join(broken)}. Calibrate on frames from there.")
