"""No command drops the first of two values for an option."""

import pytest
import typer

from rbqe.cli.main import app


def options_of(command, *names):
    for name, inner in getattr(command, "commands", {}).items():
        yield from options_of(inner, *names, name)
    if names:
        yield from ((names, option) for option in command.params if option.param_type_name == "option")


def test_every_option_that_takes_one_value_is_refused_the_second_time(rbqe_cli):
    single = [(names, option) for names, option in options_of(typer.main.get_command(app)) if not option.multiple]
    assert {("run",), ("fit",), ("data", "check")} <= {names for names, _ in single}
    for names, option in single:
        flag = option.opts[0]
        outcome = rbqe_cli(*names, *([flag, flag] if option.is_flag else [flag, "first", f"{flag}=second"]))
        assert outcome.code == 1 and f"{flag} is given 2 times" in outcome.err, (names, flag)


@pytest.mark.parametrize("repeated", [("--referee", "a=absent", "--referee", "b=absent"), ("--dataset", "--primary")])
def test_lists_and_values_that_look_like_options_are_no_repeats(rbqe_cli, tmp_path, repeated):
    outcome = rbqe_cli("score", "--primary", tmp_path / "absent", *repeated, "--out", tmp_path / "scores.csv")
    assert outcome.code == 1 and "There is no file or folder" in outcome.err and "is given" not in outcome.err
