"""A gate on one page. Every figure comes from the gate itself, and none from a study with cutoffs of its own."""

from rbqe.core.identity import ModelIdentity
from rbqe.core.words import counted
from rbqe.gate.gate import Gate
from rbqe.gate.summary import PROMISED_BY_GROUP, SECTIONS, describe_failures, describe_rule
from rbqe.report.page.html import render


def gate_page(gate: Gate, study: str | None = None) -> str:
    """`study` is the name of a page beside this one."""
    source, models = gate.calibrated_on, gate.models
    noun, promise = "volume" if source.volumes else "frame", str(gate.promise or "This gate promises nothing.")
    referees = [_model("Referee", name, models.referees.get(name, ModelIdentity())) for name in gate.referees]
    groups = f" in {counted(source.groups, 'group')}" if source.groups else ", whose patients are unknown"
    groups = ", each taken to be from a different patient" if source.independent_frames else groups
    datasets = f" from {', '.join(source.datasets)}" if source.datasets else ""
    labels = describe_failures(gate) or ["They had no labels."]
    facts = {
        "Models": [_model("Primary", models.primary_name, models.primary), *(referees or ["There is no referee."])],
        "Rule": [line for line in describe_rule(gate) if line != promise],
        "Data": [f"It was calibrated on {counted(source.frames, noun)}{datasets}{groups}.", *labels],
    }
    rates = {
        section: [(key, title, source.counts[key]) for key, title in titles.items() if key in source.counts]
        for section, titles in SECTIONS.items()
    }
    rates = {section: rows for section, rows in rates.items() if rows}
    return render(
        "gate.html",
        gate=gate,
        promise=promise,
        facts=facts,
        rates=rates,
        by_group=PROMISED_BY_GROUP,
        noun=noun,
        study=study,
    )


def _model(role: str, name: str, identity: ModelIdentity) -> str:
    weights = f"weights {identity.weights_sha256[:12]}" if identity.weights_sha256 else "weights unknown"
    title = role if name in ("", role.lower()) else f"{role} “{name}”"
    return f"{title}: {'; '.join(filter(None, (identity.origin, weights)))}."
