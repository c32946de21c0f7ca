"""A suite's report as JUnit XML."""

import os
import re
from collections.abc import Callable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from samebytes.check.report.check_report import NO_DIFFERENCE
from samebytes.check.suite.checked_call import CheckedCall

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_NOT_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(calls: list[CheckedCall], is_new: Callable[[CheckedCall], bool]) -> str:
    """A call is a test. One that is inconclusive, or whose finding is known, is skipped."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="samebytes", tests=str(len(calls)))
    for call in calls:
        case = SubElement(suite, "testcase", name=_xml(call.line), time=f"{call.seconds:.3f}")
        case.set("classname", _xml(os.path.basename(call.words[0])))
        if call.report.verdict != NO_DIFFERENCE:
            kind = "failure" if is_new(call) else "skipped"
            outcome = SubElement(case, kind, message=_xml(call.report.summary))
            outcome.text = _xml(f"in {call.cwd}\n{call.report}")
    for attribute, kind in _COUNTED.items():
        suite.set(attribute, str(len(suite.findall(f"testcase/{kind}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _xml(text: str) -> str:
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)
