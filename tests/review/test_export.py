"""Exporting the marks, also onto a file that someone has typed in."""

import pytest

from tests.made_up_files import read_rows
from tests.review.site import mark, open_session, position, scored_site


@pytest.fixture
def site(rbqe_cli, tmp_path):
    """A session with two marks, their export, and a function that exports again."""
    scores, out = scored_site(rbqe_cli, tmp_path), tmp_path / "out.csv"
    session = open_session(scores)
    mark(session, position(session, "missed"), "wrong")
    mark(session, position(session, "=near"), "right")

    def export(to=out):
        return rbqe_cli("review", scores, "--export", to)

    assert export().code == 0
    return session, out, export


def test_an_export_grows_with_the_marks(site):
    session, out, export = site
    session.draw_audit(6)
    mark(session, position(session, "missed"), "right", blind=True)
    assert export().out == f"Wrote 3 decisions to {out}.\n"
    assert {(row["image"], row["reason"], row["decision"], row["audit"]) for row in read_rows(out)} == {
        ("missed", "possible_miss", "wrong", "0"),
        ("missed", "possible_miss", "right", "1"),
        ("'=near", "disagree", "right", "0"),
    }


@pytest.mark.parametrize("separator", [",", ";"])
def test_notes_stay_with_their_frames_even_when_a_mark_is_changed_or_cleared(site, separator):
    session, out, export = site
    header, *lines = out.read_text("utf-8").splitlines()
    noted = [
        f"{header},Notes",
        *(f"{line},{'flat lesion' if 'missed' in line else 'bubble é'}" for line in lines[::-1]),
    ]
    out.write_text("\r\n".join(noted).replace(",0,", ",0.0,").replace(",", separator), "utf-8-sig")
    mark(session, position(session, "missed"), "right")
    mark(session, position(session, "=near"), None)
    mark(session, position(session, "accepted"), "wrong")
    for _ in range(2):
        assert "Kept the columns that were added to it: notes" in export().out
        assert {row["image"]: (row["decision"], row["notes"]) for row in read_rows(out)} == {
            "missed": ("right", "flat lesion"),
            "'=near": ("", "bubble é"),
            "accepted": ("wrong", ""),
        }
    assert [path.name for path in out.parent.glob("out.earlier*")] == ["out.earlier-1.csv"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: f"Read by two of us\n{text}",
        lambda text: text.replace("wrong", "wrong? ask again"),
        lambda text: text.replace("\n", ",\n", 1).replace("+00:00", "+00:00,no heading"),
        lambda text: text.replace("+00:00", "+00:00,past the last column", 1),
        lambda text: f"{text}a line at the end\n",
    ],
)
def test_whatever_else_was_typed_is_kept_in_a_copy_or_left_alone(site, edit):
    _, out, export = site
    typed = edit(out.read_text("utf-8")).encode()
    out.write_bytes(typed)
    outcome = export()
    kept = out if outcome.code else out.with_name("out.earlier-1.csv")
    assert kept.read_bytes() == typed and str(kept) in outcome.out + outcome.err


def test_another_file_is_never_replaced(site, tmp_path):
    before = (tmp_path / "scores.csv").read_bytes()
    assert "not an earlier export" in site[2](tmp_path / "scores.csv").err
    assert (tmp_path / "scores.csv").read_bytes() == before
