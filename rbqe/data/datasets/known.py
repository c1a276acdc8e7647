"""The paper's five data sets: their names, sizes, terms and video sequences."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rbqe.data.folders import plain_name

ETIS_BLOCKS = 34


@dataclass(frozen=True)
class KnownDataset:
    name: str
    frames: int
    page: str
    terms: str
    credit: str
    layout: str = "images/ and masks/"
    aliases: tuple[str, ...] = ()


KVASIR = KnownDataset(
    "Kvasir-SEG",
    1000,
    "https://datasets.simula.no/kvasir-seg/",
    "research and education only",
    "Jha et al., MMM 2020",
)
CLINIC = KnownDataset(
    "CVC-ClinicDB",
    612,
    "https://polyp.grand-challenge.org/CVCClinicDB/",
    "research and education only",
    "Bernal et al., CMIG 2015",
    "Original/ and Ground Truth/, or images/ and masks/",
    ("CVC-612",),
)
COLON = KnownDataset(
    "CVC-ColonDB",
    380,
    "https://pages.cvc.uab.es/CVC-Colon/index.php/databases/",
    "those on its page",
    "Bernal, Sánchez and Vilariño, Pattern Recognition 2012",
    "N.tiff beside pN.tiff, or images/ and masks/",
)
ETIS = KnownDataset(
    "ETIS-LaribPolypDB",
    196,
    "https://polyp.grand-challenge.org/ETISLarib/",
    "those on its page",
    "Silva et al., IJCARS 2014",
    "ETIS-LaribPolypDB/ and Ground Truth/, or images/ and masks/",
    ("ETIS", "ETIS-Larib"),
)
CVC_300 = KnownDataset(
    "CVC-300",
    60,
    "https://pages.cvc.uab.es/CVC-Colon/index.php/databases/cvc-endoscenestill/",
    "those on its page",
    "Vázquez et al., 2017",
)
ETIS_GROUPS = f"{ETIS.name} has no published sequences; its groups are blocks of neighbouring frames."
KNOWN = (KVASIR, CLINIC, COLON, ETIS, CVC_300)


def known_dataset(name: str) -> KnownDataset | None:
    spelled = plain_name(name)
    return next((known for known in KNOWN if spelled in map(plain_name, (known.name, *known.aliases))), None)


def sequence_group(known: KnownDataset, image: str) -> str:
    """The video sequence of a numbered frame, or the empty string."""
    if not image.isdecimal():
        return ""
    number = int(image)
    if known is ETIS:
        # It has no published sequences. The paper's authors use equal blocks of its frame numbers.
        return f"{ETIS.name}/{(number - 1) * ETIS_BLOCKS // ETIS.frames + 1}" if 1 <= number <= ETIS.frames else ""
    if known is CVC_300:
        # It is frames 149 to 208 of CVC-ColonDB again, under the same numbers.
        return sequence_group(COLON, image) if 149 <= number <= 208 else ""
    return _sequences().get((known.name, number), "")


@cache
def _sequences() -> dict[tuple[str, int], str]:
    rows = csv.DictReader(Path(__file__).with_name("sequences.csv").read_text(encoding="utf-8").splitlines())
    return {
        (row["dataset"], number): f"{row['dataset']}/{row['sequence']}"
        for row in rows
        for number in range(int(row["first"]), int(row["last"]) + 1)
    }
