"""The two files of docs/contributing.md work once they are put in place, with no other change."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import rbqe
from tests.made_up_files import read_rows

PAGE = (Path(__file__).parents[1] / "docs/contributing.md").read_text(encoding="utf-8")


def test_a_signal_and_a_mask_format_each_take_one_file(tmp_path):
    shutil.copytree(Path(rbqe.__file__).parent, tmp_path / "rbqe")
    files = re.findall(r"Put a file such as `(.*?)`.*?```python\n(.*?)```", PAGE, re.DOTALL)
    for name, source in files:
        (tmp_path / name).write_text(source)
    for folder, runs in {"mine": "2 4 0 2 6", "second": "2 4 1 4 3"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.runs").write_text(runs)
    command = [sys.executable, "-m", "rbqe", "score", "--primary", "mine", "--referee", "second", "--out", "s.csv"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (len(files), ended.returncode) == (2, 0), ended.stderr
    [row] = read_rows(tmp_path / "s.csv")
    assert (float(row["referee_covered"]), float(row["agreement_dice"])) == (1 / 4, 2 / 6)
