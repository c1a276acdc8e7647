"""Synthetic scores tables with known properties."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from rbqe.core.identity import ModelIdentity
from rbqe.scores.meta import ModelRecord, ScoresMeta, meta_path
from rbqe.scores.read import read_scores
from rbqe.scores.write import write_csv, write_scores
from rbqe.study.provenance import Provenance
from rbqe.study.study import build_study

NOISE = {"segformer": 0.1, "yolo": 0.3}


def synthetic_rows(images=120, referees=NOISE, primary="main", seed=1, groups=24, confidence_noise=0.2):
    """Each referee's agreement is the true Dice plus its noise. Every tenth primary mask is empty."""
    random, rows = np.random.default_rng(seed), []
    for index in range(images):
        empty = index % 10 == 9
        dice = 0.0 if empty else float(random.beta(2, 1.3))

        def noisy(noise, dice=dice, empty=empty):
            return 0.0 if empty else float(np.clip(dice + noise * random.normal(), 0, 1))

        frame = {"dataset": "AB"[index % 2], "image": f"{index:04}", "group": f"g{index % groups}" if groups else ""}
        frame |= {"image_sha256": f"{index:064x}", "primary": primary, "seed": seed, "primary_empty": empty}
        frame |= {"true_dice": dice, "truth_empty": False, "truth_area_share": (0.01, 0.05, 0.2)[index % 3]}
        frame |= {"soft_dice_confidence": noisy(confidence_noise), "tta_disagreement": 1 - noisy(0.5)}
        for name, noise in referees.items():
            own = {"referee": name, "coupled": name == "medsam", "referee_empty": index % 20 == 19}
            signals = {"agreement_dice": noisy(noise), "centroid_distance": 1 - noisy(2 * noise)}
            rows.append(frame | own | signals | {"referee_dice": float(random.beta(3, 1))})
    return rows


def model(name, role="referee", seconds=None, **identity):
    return ModelRecord(name=name, role=role, seconds_per_frame=seconds, identity=ModelIdentity(**identity))


def save(path, rows, **meta):
    write_scores(path, rows)
    if meta:
        ScoresMeta(**meta).save(meta_path(path))
    return path


def without(rows, *columns):
    return [{column: value for column, value in row.items() if column not in columns} for row in rows]


def improved(rows, primary, gain):
    """The rows of another primary on the same frames, whose Dice is higher by about `gain`."""
    random = np.random.default_rng(7)
    changes = {row["image"]: gain + 0.08 * random.normal() for row in rows}

    def changed(row, column):
        fixed = row["primary_empty"] or row["truth_empty"]
        return row[column] if fixed else float(np.clip(row[column] + changes[row["image"]], 0, 1))

    return [
        row | {"primary": primary} | {name: changed(row, name) for name in ("true_dice", "agreement_dice")}
        for row in rows
    ]


def label_map_rows():
    """The rows of a label map with a liver and a tumour, and those of the tumour alone."""
    liver, tumour = synthetic_rows(seed=1), synthetic_rows(seed=2)
    measures = ("agreement_dice", "true_dice", "primary_empty", "referee_empty")
    rows = [
        first
        | {column: min(first[column], second[column]) for column in measures}
        | {f"{column}:liver": first[column] for column in measures}
        | {f"{column}:tumour": second[column] for column in measures}
        for first, second in zip(liver, tumour, strict=True)
    ]
    return rows, tumour


def provenance_of(**meta):
    return Provenance({}, {"scores.csv": ScoresMeta(**meta)} if meta else {})


def study_of(rows, thresholds=(0.5,), signal=None, class_name=None, subset=None, dataset=None, **meta):
    table, provenance = scores_frame(rows), provenance_of(**meta)
    return build_study(table, provenance, thresholds, signal, class_name, subset=subset, dataset=dataset)


def one(table, **wanted):
    """The only row with these values."""
    table = pd.DataFrame(table)
    for column, value in wanted.items():
        table = table[table[column] == value]
    (row,) = table.to_dict("records")
    return row


def scores_frame(rows):
    """The rows as a table gives them that was written and read."""
    rows = list(rows)
    with tempfile.TemporaryDirectory() as folder:
        write_csv(path := Path(folder, "scores.csv"), list({name: None for row in rows for name in row}), rows)
        return read_scores([path])
