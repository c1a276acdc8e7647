"""The command table. A command's module imports its workflow only when it runs."""

from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from rbqe import __version__
from rbqe.cli import commands
from rbqe.core.console import command_line
from rbqe.core.errors import InputError
from rbqe.core.machine import collect_garbage_rarely

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_FOR_HYDRA = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
_PANELS = {
    "Put a gate behind your model": ("fit", "run", "serve", "review", "select", "estimate"),
    "Work with scores tables": ("score", "analyze", "calibrate", "verify"),
    "Run the study": ("demo", "train", "evaluate", "publish"),
}


class _StrictCommand(TyperCommand):
    """Refuses a repeated option that takes one value. Left to itself, Typer keeps only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = list(_spell_out(args, "--unlabelled"))
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                raise InputError(f"{option.opts[0]} is given {count} times, but only one can be used. Give it once.")
        return super().parse_args(ctx, args)


def _spell_out(words: list[str], option: str) -> Iterator[str]:
    """Repeat an option before each value that follows it, as a shell gives them for `*.mp4`."""
    latest = previous = ""
    for word in words:
        if word.startswith("-"):
            latest = word
        elif latest == option != previous:
            yield option
        yield (previous := word)


def _add_commands() -> None:
    """Every module in `commands/` is a command. The help lists them in the order of `_PANELS`, and then the rest."""
    names = [module.name for module in iter_modules(commands.__path__)]
    panels = {name: title for title, listed in _PANELS.items() for name in listed if name in names}
    for name in dict.fromkeys([*panels, *names]):
        module, panel = import_module(f"{commands.__name__}.{name}"), panels.get(name, "Other commands")
        if hasattr(module, "app"):
            for command in module.app.registered_commands:
                command.cls = _StrictCommand
            app.add_typer(module.app, name=name, rich_help_panel=panel)
        else:
            settings = _FOR_HYDRA if name in ("train", "evaluate") else None
            app.command(cls=_StrictCommand, context_settings=settings, rich_help_panel=panel)(getattr(module, name))


_add_commands()


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"rbqe {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A second opinion for segmentation models. Research software, not a medical device."""


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        collect_garbage_rarely()
    with command_line():
        app(arguments, prog_name="rbqe")
