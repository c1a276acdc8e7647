import pandas as pd
import pytest

from rbqe.core.errors import InputError
from rbqe.scores import read
from rbqe.scores.read import read_scores
from tests.study.builders import save, scores_frame, synthetic_rows

HEADER = "image,referee,seed,primary_empty,agreement_dice,true_dice\n"
CLEAN = HEADER + "007,a,1,0,0.25,0.5\nNA,a,1,1,0,\n"


def table_of(tmp_path, *texts):
    paths = [tmp_path / f"part{index}.csv" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return values(read_scores(paths))


def values(table):
    return table.drop(columns=["scores_file", "line"])


def test_columns_are_typed_and_the_keys_are_always_there(tmp_path):
    assert table_of(tmp_path, CLEAN).to_dict("records")[0] == {
        **{"dataset": "", "image": "007", "group": "", "image_sha256": "", "primary": "", "referee": "a"},
        **{"coupled": False, "seed": "1", "primary_empty": False, "agreement_dice": 0.25, "true_dice": 0.5},
    }


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffScores;;;;;\r\n\r\nImage;Referee;SEED;Primary Empty;Agreement Dice;True_Dice\r\n"
        "007;a;1;FALSE;0,25;0,5\r\n;;;;;\r\nNA;a;1;WAHR;0;#N/A\r\n",
        HEADER.strip() + ',remark\n007,a,1.0,0.0,25%,"0,5",fine\nNA,a,1,True,0e0,nan,\n',
    ],
)
def test_a_table_that_went_through_a_spreadsheet_is_the_same(tmp_path, text):
    pd.testing.assert_frame_equal(table_of(tmp_path, text), table_of(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("007,a,1,0,0.3,0.5", r"line 4: image '007' with referee 'a' repeats .*line 2"),
        ("9,a,1,0,83,0.5", "line 4: agreement_dice is 83, but must lie between 0 and 1"),
        ("9,a,1,0,0.5,-0.1", "line 4: true_dice is -0.1"),
        ("9,a,1,0,inf,0.1", "line 4: agreement_dice is inf"),
        ("9,a,1,0,#DIV/0!,0.5", "line 4: agreement_dice is '#DIV/0!', but must be a number"),
        ("9,a,1,2,0.5,0.5", "line 4: primary_empty is '2'"),
        ("9,a,1,,0.5,0.5", "line 4: primary_empty is blank"),
        ("9,a,1.5,0,0.5,0.5", "line 4: seed is '1.5'"),
        ("007,b,1,0,0.3,0.6", r"line 4: image '007' has true_dice 0.6 here but 0.5 in .*line 2"),
        ("007,b,1,1,0.3,0.5", "line 4: image '007' has primary_empty"),
        ("Total,,,1,0.25,0.5", "line 4: referee is empty"),
        ("9,A,1,0,0.5,0.5", "line 4: the referee 'A' is also spelled 'a'"),
        ("9,Panel,1,0,0.5,0.5", "line 4: the name 'panel' is reserved"),
    ],
)
def test_a_faulty_row_is_refused_by_its_line(tmp_path, row, cause):
    with pytest.raises(InputError, match=cause):
        table_of(tmp_path, f"{CLEAN}{row}\n")


@pytest.mark.parametrize(("text", "cause"), [(HEADER, "no rows"), ("image,referee,true_dice\n1,a,1\n", "no signal")])
def test_a_table_with_nothing_to_analyse_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        table_of(tmp_path, text)


def test_files_with_different_columns_join_and_an_overlap_names_both(tmp_path):
    table = table_of(tmp_path, CLEAN, "image,referee,group,reason,agreement_dice\n8,a,g,error,\n")
    assert table[["group", "seed", "reason"]].to_numpy().tolist() == [["", "1", ""], ["", "1", ""], ["g", "", "error"]]
    with pytest.raises(InputError, match=r"part1\.csv, line 2.* repeats .*part0\.csv, line 2"):
        table_of(tmp_path, CLEAN, CLEAN)


def test_class_and_gate_columns_are_kept_and_typed(tmp_path):
    text = "image,referee,Agreement_Dice:Left lung,primary_empty:Left lung,estimated_dice,time_s\n1,a,0.5,TRUE,0.7,12\n"
    row = table_of(tmp_path, text).to_dict("records")[0]
    assert row["primary_empty:Left lung"] is True
    assert (row["agreement_dice:Left lung"], row["estimated_dice"], row["time_s"]) == (0.5, 0.7, 12)


def test_rows_in_memory_and_their_file_read_in_batches_give_the_same_table(tmp_path, monkeypatch):
    monkeypatch.setattr(read, "ROWS_AT_ONCE", 7)
    rows = [row | {"image": f"={row['image']}"} for row in synthetic_rows(12)]
    stored = values(read_scores([save(tmp_path / "scores.csv", rows)]))
    pd.testing.assert_frame_equal(stored, values(scores_frame(rows)), check_like=True, check_exact=True)
    assert stored["agreement_dice"].tolist() == [row["agreement_dice"] for row in rows]
    assert stored["image"][0] == "=0000"
