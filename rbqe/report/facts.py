"""What a table or a figure must say about itself, wherever it is pasted."""

from collections.abc import Sequence

from rbqe.report.text import fill
from rbqe.signals.catalog import SIGNALS
from rbqe.study.findings import StudyConclusions

FACTS = {
    "primary": "Primary: {primary}",
    "seed": "Seed: {seed}",
    "class": "Class: {class}",
    "threshold": "Failure: true Dice below {threshold:g}",
    "subset": "Subset: {subset}",
    "dataset": "Data set: {dataset}",
    "signal": "Signal: {signal}",
}


def facts(findings: StudyConclusions, subsets: Sequence[str], **changes: object) -> list[str]:
    """The choices behind a table or a figure. `changes` replace them, and a change to None leaves one out."""
    run = findings.run
    values = {
        "primary": findings.label() if run.primary else None,
        "seed": run.seed,
        "class": findings.class_name,
        "threshold": findings.threshold if run.judged.any() else None,
        "subset": ", ".join(subsets),
        "dataset": findings.dataset,
        "signal": SIGNALS[findings.signal].title,
    } | changes
    return [fill(template, **values) for name, template in FACTS.items() if values[name]]
