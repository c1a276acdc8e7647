"""The `key=value` words of a command line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from rbqe.core.errors import InputError

_OVERRIDE = re.compile(r"[+~]*\w[\w./@]*=|~\w")
_PATH_OVERRIDE = re.compile(
    r"(\+*(?:[\w.]*[._](?:dir|path|weights|negatives|root)|data\.(?:train|groups)))=(.+)",
    re.DOTALL,
)
_CLASSES_OVERRIDE = re.compile(r"(\+*data\.classes)=(\w.*=.+)")


@dataclass(frozen=True)
class Setting:
    """One override with one value, as a job gets it."""

    line: str

    @property
    def parsed(self) -> Override:
        return _parse(self.line)

    @property
    def key(self) -> str:
        return self.parsed.key_or_group

    @property
    def value(self) -> Any:
        return self.parsed.value()


def hydra_arguments(words: Sequence[str]) -> list[str]:
    """Put the flags first, since Hydra refuses one between two overrides, and quote the paths."""
    return [quote_value(word) for word in sorted(words, key=lambda word: bool(_OVERRIDE.match(word)))]


def quote_value(override: str) -> str:
    """Let a path hold spaces, brackets and `=`, which Hydra's grammar does not. A comma still sweeps.

    The same goes for classes, as in `data.classes=liver=1,tumour=2`, where the comma belongs to the value.
    """
    if found := _CLASSES_OVERRIDE.fullmatch(override):
        return f"{found[1]}={quoted(found[2])}"
    found = _PATH_OVERRIDE.fullmatch(override)
    if not found or found[2] == "null" or found[2][0] in "'\"" or "${" in found[2]:
        return override
    paths = [found[2]] if Path(found[2]).exists() else found[2].split(",")
    return f"{found[1]}={','.join(map(quoted, paths))}"


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def expand(lines: Sequence[str], config_loader: Any) -> list[list[Setting]]:
    """List the values that each override sweeps over. Of two overrides with one key, the later counts."""
    values = {}
    for line in lines:
        override = _parse(line, config_loader)
        key = override.get_key_element()
        if override.is_sweep_override() and not override.is_discrete_sweep():
            raise InputError(f"{line} cannot be swept. List the values, as in {key}=0.3,0.5,0.7.")
        swept = override.sweep_string_iterator() if override.is_sweep_override() else None
        values[key] = [Setting(line)] if swept is None else [Setting(f"{key}={value}") for value in swept]
        if not values[key]:
            raise InputError(f"{line} stands for no value at all.")
    return list(values.values())


@cache
def _parse(line: str, config_loader: Any = None) -> Override:
    try:
        return OverridesParser.create(config_loader).parse_override(line)
    except HydraException as error:
        raise InputError(
            f"The setting `{line}` cannot be read. Write it as KEY=VALUE with no space around `=` or after a comma, "
            "and put a value with special characters in single quotes."
        ) from error


def as_typed(line: str) -> str:
    """Take off the quotes that `quote_value` adds, for a command that is shown to the user.

    >>> as_typed(quote_value("data_dir=Ward 7"))
    'data_dir=Ward 7'
    """
    bare = f"{line.partition('=')[0]}={Setting(line).value}"
    return bare if quote_value(bare) == line else line
