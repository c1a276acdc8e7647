"""What may go to W&B. A folder's name can name a patient or a hospital, so names stay here unless the user asks."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbqe.data.datasets.known import known_dataset
from rbqe.data.datasets.phantoms import DOMAINS
from rbqe.study.study import Study
from rbqe.study.subsets import dataset_stratum

WITHHELD = "withheld"
_LOCATION_KEYS = ("dir", "root", "path", "paths", "weights", "negatives", "groups")
_DATASET_KEYS = ("train", "test")
_MODEL_COLUMNS = ("primary", "referee", "class", "seed")


def anonymous_config(value: Any, key: str = "") -> Any:
    """A configuration without its locations, and without the names of the user's own data sets.

    >>> anonymous_config({"data": {"root": "scans", "test": ["CVC-300", "Ward 7"]}, "seed": 1})
    {'data': {'root': 'withheld', 'test': ['CVC-300', 'withheld']}, 'seed': 1}
    """
    if isinstance(value, Mapping):
        inner = {name: anonymous_config(item, str(name)) for name, item in value.items()}
        return inner | ({"origin": _anonymous_origin(value.get("stand_in"))} if "origin" in value else {})
    if isinstance(value, list | tuple):
        return [anonymous_config(item, key) for item in value]
    if value is None or key == "_target_":
        return value
    if key in _DATASET_KEYS:
        return value if _is_public(str(value)) else WITHHELD
    is_path = isinstance(value, str) and ("/" in value or "\\" in value or Path(value).suffix[1:].isalpha())
    return WITHHELD if is_path or key.endswith(_LOCATION_KEYS) else value


def anonymous_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """A scores table in which numbers stand for the names, in the order of its rows. Other text is left out."""

    def numbered(column: str) -> pd.Series:
        return pd.Series(pd.factorize(scores[column])[0] + 1, scores.index).map(f"{column} {{}}".format)

    names = pd.DataFrame(
        {
            "dataset": scores["dataset"].where(scores["dataset"].map(_is_public), numbered("dataset")),
            "image": np.arange(1, len(scores) + 1),
            "group": numbered("group").where(scores["group"] != "", ""),
        }
    )
    kept = [name for name in scores if name in _MODEL_COLUMNS or pd.api.types.is_numeric_dtype(scores[name])]
    return pd.concat([names, scores[kept]], axis="columns")


class StudyAnonymiser:
    """Takes the user's own data sets out of a study's tables and sentences, and also the models' origins."""

    def __init__(self, study: Study) -> None:
        names = {name for conclusions in study.conclusions for name in conclusions.run.cases["dataset"].unique()}
        private = sorted(name for name in names if name and not _is_public(name))
        self._datasets = {dataset_stratum(name): f"data set {number}" for number, name in enumerate(private, 1)}
        identities = [model.identity for model in study.provenance.models]
        self._origins = {
            spelling: _anonymous_origin(identity.stand_in)
            for identity in identities
            for spelling in (identity.origin, identity.origin.removeprefix("stand-in: "))
        }

    def tables(self, tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
        """A table that lists images or groups is left out."""
        return {name: self._table(rows) for name, rows in tables.items() if not {"image", "group"} & set(rows)}

    def sentence(self, text: str) -> str:
        changes = self._datasets | self._origins
        # A number or a single letter could be anything in a sentence.
        names = sorted((name for name in changes if len(name) > 1 and not name.isdecimal()), key=len, reverse=True)
        pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)"
        return re.sub(pattern, lambda found: changes[found[0]], text) if names else text

    def _table(self, rows: pd.DataFrame) -> pd.DataFrame:
        changes = {
            column: {cell: self.sentence(cell) for cell in rows[column].unique() if isinstance(cell, str)}
            | (self._datasets if column in ("dataset", "stratum") else {})
            for column in rows.select_dtypes(exclude=["number", "bool"])
            if column not in _MODEL_COLUMNS
        }
        return rows.replace(changes)


def _anonymous_origin(stand_in: object) -> str:
    """A model's origin names the data that it was trained on and the folder of its first weights."""
    return "stand-in weights, not MedSAM" if stand_in else WITHHELD


def _is_public(name: str) -> bool:
    known = known_dataset(name)
    return name in DOMAINS or (known is not None and known.name == name)
