"""What `check --each` and `races` give a CI system, and take back from it."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from samebytes.errors import InputError

FAILURE, SKIPPED = "failure", "skipped"

_COUNTED = {"failures": FAILURE, "errors": "error", "skipped": SKIPPED}
_NOT_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")

T = TypeVar("T")


@dataclass(frozen=True)
class JunitCase:
    """One that passed has no `outcome`."""

    name: str
    group: str
    seconds: float
    outcome: str
    message: str
    text: str


def junit_xml(cases: list[JunitCase]) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="samebytes", tests=str(len(cases)))
    for each in cases:
        case = SubElement(suite, "testcase", name=_xml(each.name), time=f"{each.seconds:.3f}")
        case.set("classname", _xml(each.group))
        if each.outcome:
            SubElement(case, each.outcome, message=_xml(each.message)).text = _xml(each.text)
    for attribute, kind in _COUNTED.items():
        suite.set(attribute, str(len(suite.findall(f"testcase/{kind}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _xml(text: str) -> str:
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)


def read_findings(path: str | os.PathLike[str], parse: Callable[[Any], T], writer: str) -> list[T]:
    """Those of an earlier report, which `writer` made. An empty file has none."""
    try:
        text = Path(path).read_bytes()
        return [parse(each) for each in (json.loads(text)["findings"] if text.strip() else [])]
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", os.fspath(path)) from None
    except (KeyError, TypeError, ValueError) as error:
        message = f"expected the JSON that --json writes for {writer} ({error})"
        raise InputError(message, os.fspath(path)) from None
