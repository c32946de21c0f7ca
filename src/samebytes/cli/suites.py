"""The options of the commands that run another command, and report on it to CI."""

import os
from argparse import Namespace
from typing import Any

from samebytes.cli.common import emit
from samebytes.cli.parser import Parser


def parse_with_command(parser: Parser, arguments: list[str], *never_empty: str) -> Namespace:
    options = parser.parse_args(arguments)
    if options.command[:1] == ["--"]:
        del options.command[0]
    if not options.command:
        parser.error("name a command after --")
    for name in ("json", "junit", "known", *never_empty):
        given = getattr(options, name, None)
        if "" in (given if isinstance(given, list) else [given]):  # As from an unset variable.
            parser.error(f"--{name} is empty")
    for path in filter(None, [getattr(options, name, None) for name in ("json", "junit")]):
        if not os.path.isdir(os.path.dirname(path) or "."):
            parser.error(f"the folder of {path} does not exist")
        if path != "-" and os.path.isdir(path):
            parser.error(f"{path} is a folder; name a file")
    return options


def emit_reports(result: Any, options: Namespace) -> None:
    if options.json:
        emit(result.to_json(), options.json)
    if options.junit:
        emit(result.to_junit(), options.junit)
    if "-" not in (options.json, options.junit):
        emit(str(result))
