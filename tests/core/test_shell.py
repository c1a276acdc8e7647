import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbqe.core.shell import shell_command


@given(st.lists(st.text(), min_size=1))
def test_a_posix_shell_reads_the_words_back(words):
    assert shlex.split(shell_command(*words, platform="linux")) == words


@pytest.mark.parametrize("path", ["C:\\data\\scores.csv", "C:\\Ward 7\\", "C:\\Zoë's data\\a b", "\\\\host\\a b", ""])
def test_windows_paths_are_quoted_as_python_quotes_them_for_a_windows_process(path):
    assert shell_command("rbqe", path, platform="win32") == subprocess.list2cmdline(["rbqe", path])


@pytest.mark.parametrize("word", ["R&D", "a(1)", "model=yolo,unetpp", "a;b", "it's", "@name"])
def test_what_cmd_or_powershell_would_interpret_is_quoted(word):
    assert shell_command(word, platform="win32") == f'"{word}"'
