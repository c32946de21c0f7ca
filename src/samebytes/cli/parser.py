"""A command's options. `argparse` takes a tenth of a short run, so a plain line does without it."""

import re
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

from samebytes.cli.common import emit
from samebytes.hints import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from typing import NoReturn


class Parser:
    """Options are declared as to `argparse`. `more_help` is asked for the end of `--help`."""

    def __init__(self, command: str, description: str, epilog: str = "") -> None:
        self.usage: str | None = None
        self.more_help: Callable[[], str] = str
        self._texts = command, description, epilog
        self._declared: list[tuple[tuple[str, ...], dict[str, Any]]] = []
        self._alternatives: list[tuple[str, ...]] = []

    def add_argument(self, *flags: str, **settings: Any) -> None:
        self._declared.append((flags, settings))

    def add_workgroup_size(self, help: str) -> None:
        self.add_argument("--workgroup-size", metavar="X[,Y[,Z]]", type=workgroup_size, help=help)

    def add_any_order(self, help: str) -> None:
        self.add_argument("--any-order", action="store_true", help=help)

    def add_jobs(self) -> None:
        help = "files at once; by default as many as there are cores"
        self.add_argument("-j", "--jobs", metavar="N", type=_count, help=help)

    def add_reader_options(self) -> None:
        self.add_argument(
            "--mlir-opt",
            metavar="TOOL",
            help="convert custom syntax and bytecode with this mlir-opt, not the built-in MLIR",
        )
        self.add_argument(
            "--facts",
            metavar="TOML",
            action="append",
            default=[],
            help="facts about your own ops; may be repeated",
        )

    def add_alternative(self, *flags: str, **settings: Any) -> None:
        """At most one of these may be given."""
        self._alternatives.append(flags)
        self.add_argument(*flags, **settings)

    def parse_args(self, arguments: list[str]) -> "Namespace":
        plain: Any = self._parse_plain(arguments)
        return plain or self.full().parse_args(arguments)

    def parse_intermixed_args(self, arguments: list[str]) -> "Namespace":
        plain: Any = self._parse_plain(arguments)
        return plain or self.full().parse_intermixed_args(arguments)

    def error(self, message: str) -> "NoReturn":
        self.full().error(message)

    def full(self) -> "ArgumentParser":
        from argparse import ArgumentParser, RawDescriptionHelpFormatter

        command, description, epilog = self._texts
        more_help = self.more_help

        class FullParser(ArgumentParser):
            def print_help(self, file: object = None) -> None:
                emit(self.format_help() + more_help())  # argparse would ignore a failure to write.

        parser = FullParser(
            prog=f"samebytes {command}".strip(),
            usage=self.usage,
            description=description,
            epilog=epilog,
            formatter_class=partial(RawDescriptionHelpFormatter, width=100),
            allow_abbrev=False,
        )
        group = parser.add_mutually_exclusive_group() if self._alternatives else parser
        for flags, settings in self._declared:
            (group if flags in self._alternatives else parser).add_argument(*flags, **settings)
        return parser

    def _parse_plain(self, arguments: list[str]) -> SimpleNamespace | None:
        """Of files, switches, and options that take any one word. None for any other line."""
        values: dict[str, Any] = {}
        options: dict[str, tuple[str, dict[str, Any]]] = {}
        positionals = [each for each in self._declared if not each[0][0].startswith("-")]
        if len(positionals) != 1 or positionals[0][1].get("nargs") not in ("+", None):
            return None
        for flags, settings in self._declared:
            if settings.get("required") or "dest" in settings:
                return None
            if flags[0].startswith("-"):
                long_flags = [each for each in flags if each.startswith("--")]
                name = (long_flags or flags)[0].lstrip("-").replace("-", "_")
                is_switch = settings.get("action") == "store_true"
                values[name] = settings.get("default", False if is_switch else None)
                if flags not in self._alternatives:
                    options.update(dict.fromkeys(flags, (name, settings)))
        files, rest = list[str](), arguments[::-1]
        while rest:
            word = rest.pop()
            name, settings = options.get(word, ("", {}))
            if not word.startswith("-"):
                files.append(word)
            elif settings.get("action") == "store_true":
                values[name] = True
            elif name and _takes_any_word(settings) and rest and not rest[-1].startswith("-"):
                values[name] = rest.pop()
            else:
                return None
        (name,), settings = positionals[0]
        if not files or (len(files) > 1 and "nargs" not in settings):
            return None
        return SimpleNamespace(**values, **{name: files if "nargs" in settings else files[0]})


def _takes_any_word(settings: dict[str, Any]) -> bool:
    return settings.keys() <= {"metavar", "help", "default"}


def _count(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,3}", text):
        raise _bad_value(f"'{text}' is not a number from 1 to 9999")
    return int(text)


def workgroup_size(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9]\d{0,8}([,x][1-9]\d{0,8}){0,2}", text):
        raise _bad_value(f"'{text}' is not a size like 64 or 16,16")
    return [*map(int, re.split("[,x]", text)), 1, 1][:3]


def _bad_value(message: str) -> Exception:
    from argparse import ArgumentTypeError

    return ArgumentTypeError(message)
