"""A reader of MLIR's generic form, for judges that must share nothing with samebytes.

It trusts its input, and expects a line break after each op and alias, as `mlir-opt` prints them.
Attributes and types stay text. MLIR's own bindings would respell them, and so change the hash.
Aliases are inlined, and comments and locations are dropped.
"""

import re
from collections import ChainMap
from dataclasses import dataclass, field

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_SPACE = re.compile(r"(?:\s+|//.*)*")
_NAME = r"[\w$.-]+"
_ALIAS = re.compile(rf"{_STRING}|[#!]{_NAME}")

# What matters to nesting. The `>` of an arrow or of an affine constraint closes nothing.
_PUNCTUATION = re.compile(rf"{_STRING}|->|>=| loc\(|[][(){{}}<>,\n]|\Z")
_OPENING = ("(", "[", "{", "<", " loc(")
_CLOSING = (")", "]", "}", ">")


@dataclass(eq=False)
class Value:
    type: str


@dataclass(eq=False)
class Op:
    """A region is a list of blocks. A unit attribute has the value ""."""

    name: str
    operands: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    regions: list[list["Block"]] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)

    def blocks(self):
        return [block for region in self.regions for block in region]

    def walk(self):
        """This op, and every op inside it."""
        yield self
        for block in self.blocks():
            for op in block.ops:
                yield from op.walk()


@dataclass(eq=False)
class Block:
    arguments: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)


@dataclass
class File:
    module: Op
    resources: str


def parse(text):
    return _Parser(text).file()


def elements(array):
    parser = _Parser(array[1:])
    return parser.listed(lambda: parser.text_until(",", "]"), r"\]")


def entries(dictionary):
    parser = _Parser(dictionary[1:])
    return parser.listed(parser.entry, r"\}")


class _Parser:
    """A use may come before its definition, so names are looked up once the file is read."""

    def __init__(self, text):
        self.text = text
        self.position = 0
        self.aliases = {}
        self.scope = ChainMap()  # The values and blocks of each enclosing region, by name.
        self.uses = []

    def file(self):
        ops = []
        while not self.sees(r"\{-#|\Z"):
            if alias := self.take(rf"([#!]{_NAME}) *="):
                self.aliases[alias[1]] = self.text_until("\n")
            else:
                ops.append(self.op())
        for op, scope, operands, successors in self.uses:
            op.operands = [scope[name if "#" in name else f"{name}#0"] for name in operands]
            op.successors = [scope[name] for name in successors]
        if [op.name for op in ops] != ["builtin.module"]:
            ops = [Op("builtin.module", regions=[[Block(ops=ops)]])]
        return File(ops[0], self.text[self.position :])

    def op(self):
        head = self.expect(r'([^"]*)"([^"]+)"\(([^)]*)\)(?:\[([^]]*)\])?')
        op = Op(head[2])
        operands, successors = (re.findall(r"[^\s,]+", each or "") for each in head.group(3, 4))
        self.uses.append((op, self.scope, operands, successors))
        if self.take(r"<\{"):
            op.properties = dict(self.listed(self.entry, r"\}>"))
        if self.take(r"\("):
            op.regions = self.listed(self.region, r"\)")
        if self.take(r"\{"):
            op.attributes = dict(self.listed(self.entry, r"\}"))
        self.expect(r": *\(")
        self.listed(self.type, r"\)")  # The operands know their types.
        self.expect("->")
        types = self.listed(self.type, r"\)") if self.take(r"\(") else [self.type()]
        self.location()
        names = [
            f"{name}#{number}"
            for name, count in re.findall(rf"(%{_NAME})(?::(\d+))?", head[1])
            for number in range(int(count or 1))
        ]
        op.results = [self.define(*each) for each in zip(names, types, strict=True)]
        return op

    def region(self):
        self.expect(r"\{")
        self.scope = self.scope.new_child()
        blocks = []
        while not self.take(r"\}"):
            blocks.append(self.block())
        self.scope = self.scope.parents
        return blocks

    def block(self):
        block = Block()
        if label := self.take(rf"\^{_NAME}"):
            self.scope[label[0]] = block
            if self.take(r"\("):
                block.arguments = self.listed(self.argument, r"\)")
            self.expect(":")
        while not self.sees(r"[}^]"):
            block.ops.append(self.op())
        return block

    def argument(self):
        value = self.define(self.expect(rf"(%{_NAME}) *:")[1] + "#0", self.type())
        self.location()
        return value

    def define(self, name, type):
        self.scope[name] = Value(type)
        return self.scope[name]

    def entry(self):
        key = self.expect(f"{_STRING}|{_NAME}")[0]
        return key, self.text_until(",", "}") if self.take("=") else ""

    def type(self):
        return self.text_until(",", ")", "\n", " loc(")

    def location(self):
        if self.take(r"loc\("):
            self.text_until(")")
            self.expect(r"\)")

    def listed(self, item, closing):
        items = []
        while not self.take(closing):
            items.append(item())
            self.take(",")
        return items

    def text_until(self, *stops):
        """Up to the first of `stops` that is outside all brackets."""
        depth = 0
        for mark in _PUNCTUATION.finditer(self.text, self.position):
            if depth == 0 and mark[0] in stops:
                break
            depth += (mark[0] in _OPENING) - (mark[0] in _CLOSING)
        text, self.position = self.text[self.position : mark.start()], mark.start()
        return _ALIAS.sub(lambda name: self.aliases.get(name[0], name[0]), text.strip())

    def sees(self, pattern):
        self.position = _SPACE.match(self.text, self.position).end()
        return re.compile(pattern).match(self.text, self.position)

    def take(self, pattern):
        if match := self.sees(pattern):
            self.position = match.end()
        return match

    def expect(self, pattern):
        match = self.take(pattern)
        assert match, f"no {pattern} in the generic form at {self.text[self.position :][:80]!r}"
        return match
