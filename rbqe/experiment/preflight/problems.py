"""What the check found: the problems that stop jobs, and notices that stop none."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rbqe.core.console import log
from rbqe.core.errors import InputError, RbqeError
from rbqe.core.hashing import json_sha256
from rbqe.core.words import counted
from rbqe.experiment.sweep.jobs import Job


class PreflightProblems:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        self.messages: dict[str, set[Job]] = {}
        """Each message, with the jobs that it stops."""
        self.notices: dict[str, None] = {}
        self.trainings: list[list[str]] = []
        """The arguments of each `rbqe train` that the user wants run before the jobs."""

    @property
    def runnable(self) -> list[Job]:
        stopped = set().union(*self.messages.values())
        return [job for job in self.jobs if job not in stopped]

    @property
    def left_out(self) -> list[str]:
        """The names of the jobs that cannot run."""
        runnable = set(self.runnable)
        return list(dict.fromkeys(job.name for job in self.jobs if job not in runnable))

    def stop(self, jobs: Iterable[Job], problem: str) -> None:
        self.messages.setdefault(problem, set()).update(jobs)

    def notice(self, text: str) -> None:
        self.notices[text] = None

    def require(self, check: Callable[[Any], object], value_of: Callable[[Job], Any]) -> None:
        """Call `check` once for each distinct value. An error that it raises stops the jobs with that value."""
        for value, jobs in grouped(self.jobs, value_of):
            try:
                check(value)
            except (RbqeError, OSError) as error:
                self.stop(jobs, str(error))

    def announce(self) -> None:
        """Say what was found. Raises an `InputError` if no job can run."""
        for notice in self.notices:
            log.warning("%s", notice)
        self.notices.clear()
        if not self.messages:
            return
        listed = "\n\n".join(
            f"{number}. {textwrap.indent(problem, '   ').lstrip()}" for number, problem in enumerate(self.messages, 1)
        )
        if runnable := len(self.runnable):
            log.warning(
                "%d of the %d jobs cannot run, and are left out:\n\n%s\n\nGoing on with the other %s.",
                *(len(self.jobs) - runnable, len(self.jobs), listed, counted(runnable, "job")),
            )
        elif len(self.messages) == 1:
            raise InputError(next(iter(self.messages)))
        else:
            raise InputError(f"Nothing was started, for {len(self.messages)} reasons.\n\n{listed}")


def grouped(jobs: Iterable[Job], value_of: Callable[[Job], Any]) -> list[tuple[Any, list[Job]]]:
    """Each distinct value, which may be a list or a dictionary, with the jobs that have it."""
    groups: dict[str, tuple[Any, list[Job]]] = {}
    for job in jobs:
        try:
            value = value_of(job)
        except KeyError as error:
            raise InputError(f"The setting {error.args[0]} is missing from the configuration.") from error
        groups.setdefault(json_sha256(value), (value, []))[1].append(job)
    return list(groups.values())
