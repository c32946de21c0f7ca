"""The pieces of a log from `--mlir-print-ir-after-all`, or from Triton's `MLIR_ENABLE_DUMP`."""

import re
from typing import Final, final

_HEADER: Final = re.compile(r"(?m)^// -----// IR Dump (After|Before) (.*?) ?//----- //[ \t\r]*$")
_PASS: Final = re.compile(r"(?:\(anonymous namespace\)::)?[^\s:]*(?:::[^\s:]+)*(?: Failed)?")
_SYMBOL: Final = re.compile(r'@([\w.$-]+|"[^"]*")')
_NAMED: Final = re.compile(r'sym_name = "([^"]*)"')
_OPENS_MODULE: Final = re.compile(r'module\b|"builtin\.module"')
_CHILD: Final = re.compile(r"(?m)^  (?=[^\s}^])")
_LATE_ALIAS: Final = re.compile(r"(?:\n#loc\d* = .*)*(?:\s*^\{-#[\s\S]*?^#-\})?", re.MULTILINE)
_END: Final = re.compile(r"(?m)^\}.*(?<!\{)$")


@final
class Dump:
    """`text` is one op, which is the symbol `scope`, or the whole module if that is "". It was
    printed before or after the pass `name`, and starts on `line` of the log."""

    def __init__(self, name: str, is_before: bool, line: int, printed: str) -> None:
        self.name = name
        self.is_before = is_before
        self.line = line
        first = re.search(r"(?m)^[^#!\s].*", printed)
        start = first.start() if first else len(printed)
        head = first[0] if first else ""
        closing = _END.search(printed, start) if head.endswith("{") else None
        end = closing.end() if closing else start + len(head)
        late = _LATE_ALIAS.match(printed, end)
        self.aliases = printed[:start], late[0] if late else ""
        self.op = printed[start:end]
        self.scope = "" if _OPENS_MODULE.match(head) else symbol_of(self.op) or head.split(" ")[0]

    def text(self) -> str:
        return f"{self.aliases[0]}{self.op}{self.aliases[1]}\n"

    def symbols(self) -> dict[str, str]:
        """The text of each that it defines at its top."""
        if self.scope:
            return {self.scope: self.op}
        children = _CHILD.split(self.op[: self.op.rfind("\n")])[1:]
        return {name: each for each in children if (name := symbol_of(each))}


def split_log(log: str) -> list[Dump]:
    """What else the log holds, such as warnings, is left out."""
    headers, dumps = list(_HEADER.finditer(log)), list[Dump]()
    line, position = 1, 0
    for index, header in enumerate(headers):
        line, position = line + log.count("\n", position, header.start()), header.start()
        end = headers[index + 1].start() if index + 1 < len(headers) else len(log)
        name = _PASS.match(header[2])
        printed = "\n".join([each.rstrip() for each in log[header.end() + 1 : end].split("\n")])
        dumps.append(Dump(name[0] if name else "", header[1] == "Before", line + 1, printed))
    return dumps


def is_log(data: bytes) -> bool:
    return b"\n// -----// IR Dump " in data or data.lstrip(b"\xef\xbb\xbf").startswith(
        b"// -----// IR Dump "
    )


def symbol_of(op: str) -> str:
    """In custom syntax it is the first on its line."""
    head = op.partition("\n")[0]
    found = _NAMED.search(head) if head.startswith('"') else _SYMBOL.search(head)
    return found[1].strip('"') if found else ""


def mentioned_in(op: str) -> list[str]:
    return [each.strip('"') for each in dict.fromkeys(_SYMBOL.findall(op))]
