import pytest

from rbqe.core.errors import InputError
from rbqe.data.io.tables import read_table


def read(tmp_path, content):
    path = tmp_path / "groups.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_table(path, ["image", "group"]))


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("image,group\n007,é\n", 2),
        ("\ufeffImage ;GROUP\r\n 007 ;e\u0301\r\n;\r\n", 2),
        ('"image"\t"group"\t\r"007"\t"é"\t', 2),
        ("Groups, by image\n\nsep=,\ngroup, image\n  \né, 007\n\n", 6),
    ],
)
def test_any_spelling_gives_the_same_text_and_the_files_own_line(tmp_path, content, line):
    assert read(tmp_path, content) == [(line, {"image": "007", "group": "é"})]


def test_a_protected_cell_comes_back_and_a_cell_of_two_lines_keeps_the_count(tmp_path):
    rows = read(tmp_path, 'image,group\n\'=a,"x\ny"\nNA,null\n')
    assert rows == [(2, {"image": "=a", "group": "x\ny"}), (4, {"image": "NA", "group": "null"})]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("image;patient\na;b\n", "no column group. Its header reads 'image, patient'"),
        ("image,group,Group\na,b,c\n", "'group' appears twice"),
        ("image,group\na,b\nc,0,5\n", "line 3: 3 cells where the header has 2"),
        ("image,group\na\n", "line 2: 1 cells"),
        ("image,group\né,b\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*nowhere\.csv"):
        read_table(tmp_path / "nowhere.csv", ["image"])
