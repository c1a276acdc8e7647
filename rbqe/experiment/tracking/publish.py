"""`rbqe publish`: uploading what a sweep could not upload while it ran."""

import os
import subprocess
import sys
from pathlib import Path

from rbqe.core.errors import InputError, RbqeError
from rbqe.experiment.tracking.report import PLAN_FILE, ReportPlan, save_report, service_errors
from rbqe.experiment.tracking.runs import TIMEOUTS, logged_in, user_settings, waiting_runs


def publish_sweep(folder: Path) -> str | None:
    """Upload the folder's waiting runs, save its Report, and return the Report's link. Training has no Report."""
    plan = ReportPlan.load(folder / PLAN_FILE) if (folder / PLAN_FILE).is_file() else None
    if not plan and not any(folder.glob("wandb/*run-*")):
        raise InputError(
            f"{folder} holds no {PLAN_FILE} and no W&B runs. Give the folder of a sweep that ran with W&B switched on."
        )
    if not logged_in():
        raise InputError("You are not logged in to W&B. Run `wandb login`, or set WANDB_API_KEY.")
    with service_errors(folder):
        import wandb

        # This fails soon where the service cannot be reached, whereas `wandb sync` would keep trying.
        default_entity = wandb.Api(timeout=TIMEOUTS["init_timeout"]).default_entity
    if plan is None:
        _upload(folder)
        return None
    plan.entity = plan.entity or user_settings().entity or default_entity
    _upload(folder, f"--entity={plan.entity}")
    return save_report(plan, folder)


def _upload(folder: Path, *options: str) -> None:
    if waiting := waiting_runs(folder.resolve()):
        command = [sys.executable, "-m", "wandb", "sync", "--include-online", *options, *map(str, waiting)]
        subprocess.run(command, stdin=subprocess.DEVNULL, env=os.environ | {"WANDB_MODE": "online"}, check=False)
    # Its exit code does not tell of a run that failed to upload.
    if left := waiting_runs(folder):
        raise RbqeError(f"`wandb sync` did not upload {left[0].name}. See its messages above, and publish again.")
