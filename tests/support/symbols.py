"""What the scrambler believes about symbols and calls.

A name that a file defines twice, in two modules, is treated as if it were defined nowhere.
"""

import re
from collections import Counter

from tests.support.editing import blocks_within
from tests.support.generic_form import Block, Op

FUNCTIONS = ("func.func", "tt.func")
CALLS = ("func.call", "tt.call")
RETURNS = ("func.return", "tt.return")

REFERENCES = {"func.call": "callee", "tt.call": "callee", "memref.get_global": "name"}

_WORD = re.compile(r"[\w$.-]+")
_ALL_EMPTY = re.compile(r"\[[{}, ]*\]")
_NO_INLINE = ("no_inline", "noinline")
_SIGNATURE = ("function_type", "sym_name", "sym_visibility", "arg_attrs", "res_attrs")


def name_of(op):
    return op.properties.get("sym_name", "").strip('"')


def named_by(op):
    return op.properties.get(REFERENCES.get(op.name), "").removeprefix("@").strip('"')


def point_at(user, symbol):
    user.properties[REFERENCES[user.name]] = f"@{name_of(symbol)}"


def fresh_name(generator):
    return f'"s{generator.getrandbits(60):x}"'


def has_body(op):
    return op.name in FUNCTIONS and bool(op.blocks())


def extras(op):
    """The attributes of a function or call, beyond those that say what it is or calls."""
    entries = op.properties | op.attributes
    return {key: entries[key] for key in entries if key not in (*_SIGNATURE, "callee")}


def is_ordinary(function):
    """Whether it has a body, and no attribute that might give it another meaning."""
    return has_body(function) and all(key in _NO_INLINE for key in extras(function))


def is_never_inlined(function):
    return any(extras(function).get(key) in ("", "true") for key in _NO_INLINE)


def has_bare_signature(op):
    lists = [op.properties.get(key, "[]") for key in ("arg_attrs", "res_attrs")]
    return all(map(_ALL_EMPTY.fullmatch, lists))


def returns_of(function):
    return [block.ops[-1] for block in function.blocks() if block.ops[-1].name in RETURNS]


def empty_dictionaries(count):
    return f"[{', '.join(['{}'] * count)}]"


def update_type(function, results):
    """Make a function's type agree with its entry block, and with `results`."""
    arguments = function.blocks()[0].arguments
    inputs, outputs = (", ".join(each.type for each in values) for values in (arguments, results))
    function.properties["function_type"] = f"({inputs}) -> ({outputs})"


def new_function(dialect, name, arguments, ops, results):
    body = Block(arguments, [*ops, Op(f"{dialect}.return", results)])
    properties = {"sym_name": name, "sym_visibility": '"private"'}
    function = Op(f"{dialect}.func", properties=properties, regions=[[body]])
    update_type(function, results)
    return function


def new_call(function, operands, results):
    call = Op(function.name.replace(".func", ".call"), operands, results)
    point_at(call, function)
    return call


class Symbols:
    """The symbols of a module, as they are when this is made."""

    def __init__(self, module):
        self.module = module
        symbols = [op for op in module.walk() if name_of(op)]
        counts = Counter(map(name_of, symbols))
        self.by_name = {name_of(op): op for op in symbols if counts[name_of(op)] == 1}
        self.tables = list(blocks_within(module, {"builtin.module"}))
        self.homes = {op: table for table in self.tables for op in table.ops}

    def functions(self):
        return [op for op in self.homes if has_body(op)]

    def callee(self, op):
        return self.by_name.get(named_by(op)) if op.name in CALLS else None

    def users(self, symbol):
        return [op for op in self.module.walk() if named_by(op) == name_of(symbol)]

    def reachable_from(self, function):
        """The functions that it may call, directly or not."""
        found, pending = set(), [function]
        while pending:
            for callee in map(self.callee, pending.pop().walk()):
                if callee and callee not in found:
                    found.add(callee)
                    pending.append(callee)
        return found

    def private(self):
        """The private functions and globals of which every use is understood."""
        mentioned = self._words_outside_references()
        return [
            op
            for name, op in self.by_name.items()
            if op in self.homes and _WORD.fullmatch(name) and name not in mentioned
            if op.properties.get("sym_visibility") == '"private"'
            if is_ordinary(op) or _is_ordinary_global(op)
        ]

    def _words_outside_references(self):
        texts = set()
        inside_functions = {op for function in self.functions() for op in function.walk()}
        for op in self.module.walk():
            understood = ("sym_name", REFERENCES.get(op.name) if op in inside_functions else None)
            texts.update(text for key, text in op.properties.items() if key not in understood)
            texts.update(op.attributes.values(), (each.type for each in op.results))
        return set(_WORD.findall(" ".join(sorted(texts))))


def _is_ordinary_global(op):
    return op.name == "memref.global" and "initial_value" in op.properties and not op.attributes
