"""`job.json`: how a job ended. Jobs may run on other machines, so they report through files."""

from collections.abc import Callable
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rbqe.core.console import command_line, log
from rbqe.core.errors import RbqeError
from rbqe.core.stored import StoredRecord
from rbqe.data.pairing import natural_order
from rbqe.experiment.configs import job_name

OUTCOME_NAME = "job.json"


class Outcome(StoredRecord):
    sweep_id: str = ""
    name: str = ""
    folder: Path = Path()
    succeeded: bool = False
    error: str = ""
    threshold: float | None = None
    signals: list[str] = []


def record_outcome(config: DictConfig, job: Callable[[DictConfig, Outcome], None]) -> None:
    """A user's error ends only this job: the sweep goes on, and names it at its end."""
    hydra = HydraConfig.get()
    name = job_name(config)
    outcome = Outcome(sweep_id=config.sweep_id, name=name, folder=Path(hydra.runtime.output_dir))
    with command_line():
        try:
            job(config, outcome)
            outcome.succeeded = True
        except (RbqeError, OSError, OmegaConfBaseException) as error:
            # OmegaConf ends its messages with the type of the node at fault.
            outcome.error = str(error).partition("\n    object_type")[0]
            if not OmegaConf.is_missing(hydra.job, "num"):
                log.info("Job %d (%s) failed. The cause follows at the end.", hydra.job.num + 1, name)
        outcome.save(outcome.folder / OUTCOME_NAME)


def read_outcomes(folder: Path, sweep_id: str) -> list[Outcome]:
    """Those of this launch, and none that an earlier one left in the same folder."""
    paths = sorted(folder.rglob(OUTCOME_NAME), key=lambda path: natural_order(path.as_posix()))
    return [outcome for outcome in map(Outcome.load, paths) if outcome.sweep_id == sweep_id]
