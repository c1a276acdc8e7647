"""Label volumes that name their own labels. 3D Slicer numbers segments in the order of their making."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from rbqe.core.errors import InputError
from rbqe.core.words import listed
from rbqe.data.masks.label_maps import Classes, Label
from rbqe.data.volumes.files import label_names

Table = Mapping[int, str]


class LabelTables:
    """Those of one folder. A class is found in each file by its name, if any of the files has that name."""

    def __init__(self, files: Mapping[str, Path], classes: Classes, source: Path) -> None:
        self._tables: dict[str, Table] = {}
        for name, path in files.items():
            # A file that cannot be read is reported with its case.
            with suppress(InputError):
                if table := label_names(path):
                    self._tables[name] = table
                elif path.suffix.lower() == ".gz":
                    # Opening thousands of these takes long, and one tool wrote them all.
                    break
        pairs = {(label, name.casefold()) for table in self._tables.values() for label, name in table.items()}
        self.names = list({name.casefold(): name for own in self._tables.values() for name in own.values()}.values())
        self._known, self._source = {name for _, name in pairs}, source
        self.agree = len(pairs) == len(self._known) == len({label for label, _ in pairs})
        """Each number means the same in every file."""
        self._meanings: dict[Label, str] = {}
        for name, labels in sorted(classes.items(), key=lambda item: len(item[1])):
            own = [label for label in labels if isinstance(label, int) and label not in self._meanings]
            if name.casefold() in self._known and len(own) == 1:
                self._meanings[own[0]] = name.casefold()

    def numbers(self, labels: Sequence[Label], entry: str = "") -> list[int]:
        """What the user's labels are in one file."""
        table, numbers = self._tables.get(entry), []
        for label in labels:
            name = label.casefold() if isinstance(label, str) else self._meanings.get(label)
            if name in self._known and (table or not entry):
                numbers += [number for number, own in (table or {}).items() if own.casefold() == name]
            elif isinstance(label, str):
                held = f"are {listed(self.names)}" if self.names else "are numbers"
                raise InputError(
                    f"The labels in {self._source} {held}, so none is {label!r}. Give each class its number, as in "
                    f"--classes '{label}=1'."
                )
            elif self.agree or (entry and not table):
                numbers.append(label)
            else:
                raise InputError(
                    f"The files in {self._source} number their segments differently, so the label {label} has no one "
                    f"meaning. Name each class as they do ({listed(self.names)}), as in --classes '{self.names[0]}=1'."
                )
        return numbers
