"""The passes by name, and pipelines as text: `cse,merge-shared-memory{steps=1000}`."""

import re
from collections.abc import Iterable
from dataclasses import fields, replace
from importlib import import_module

from samebytes.errors import InputError
from samebytes.hints import Any, Final
from samebytes.passes.base import Pass
from samebytes.passes.normalize import Normalize

# Each is a class in the file of its name, which is imported only when the pass is asked for.
_CLASSES: Final = {
    "sort-commutative": "SortCommutative",
    "cse": "EliminateCommonSubexpressions",
    "inline": "Inline",
    "mem2reg": "PromoteVariables",
    "normalize": "Normalize",
    "merge-shared-memory": "MergeSharedMemory",
}
_NO_PASS: Final = "none"
_TRUTHS: Final = {"": True, "true": True, "1": True, "false": False, "0": False}


def parse_pipeline(text: str) -> list[Pass]:
    pipeline = []
    for item in re.split(r",(?![^{]*})", text):
        name, brace, options = [each.strip() for each in item.partition("{")]
        if brace and not options.endswith("}"):
            raise InputError(f"the options of '{name}' must end with '}}'")
        if name != _NO_PASS or brace:
            pipeline.append(_with_options(_named(name), options[:-1]))
    return pipeline


def in_any_order(pipeline: Iterable[Pass]) -> list[Pass]:
    return [replace(p, any_order=True) if isinstance(p, Normalize) else p for p in pipeline]


def describe_passes() -> str:
    lines = []
    for each in map(_named, _CLASSES):
        lines.append(f"  {each.name:22}{each.summary}")
        for field in fields(each):
            spelled = f"{field.name.replace('_', '-')}={str(field.default).lower()}"
            lines.append(f"    {spelled:24}{field.metadata['summary']}")
    return "\n".join([*lines, f"  {_NO_PASS:22}only read and write"])


def _named(name: str) -> Pass:
    if name not in _CLASSES:
        raise InputError(f"no pass is called '{name}'; choose from {', '.join(_CLASSES)}, none")
    module = import_module(f"samebytes.passes.{name.replace('-', '_')}")
    named: Pass = getattr(module, _CLASSES[name])()
    return named


def _with_options(plain: Pass, text: str) -> Pass:
    """As in MLIR, spaces part the options. So may commas."""
    known = {field.name.replace("_", "-"): field for field in fields(plain)}
    values: dict[str, Any] = {}
    for key, value in re.findall(r"([^\s,=]+|=)(?:\s*=\s*([^\s,]*))?", text):
        if (field := known.get(key.replace("_", "-"))) is None:
            choices = f"choose from {', '.join(known)}" if known else "it has none"
            raise InputError(f"{plain.name} has no option '{key}'; {choices}")
        is_flag = isinstance(field.default, bool)
        if not (value in _TRUTHS if is_flag else re.fullmatch("[0-9]{1,18}", value)):
            kind = "true or false" if is_flag else "a whole number"
            raise InputError(f"the option {key} of {plain.name} must be {kind}, not '{value}'")
        values[field.name] = _TRUTHS[value] if is_flag else int(value)
    return replace(plain, **values)
