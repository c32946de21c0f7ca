"""Seeded random programs of several functions, in generic form and free of undefined behaviour.

One function is public, and has the signature that `with_main` calls. Every other symbol is private
and starts with that function's name, so any number of programs can share a module.
"""

import random
from dataclasses import dataclass

from tests.support.programs import MEMORY
from tests.support.random_carried import CarryingWriter

_PRIVATE = 'sym_visibility = "private"'
_SIGNATURES = [
    (("i32", "i32"), ("i32",)),
    (("i32", "i32", "f32"), ("i32", "i32")),
    (("i32", "i32", "i32"), ("i32", "f32", "i32")),
]

# What a function may do. Each level includes those before it.
_PURE, _TRAPS, _READS, _WRITES = range(4)


def random_program(seed, name="f", twist=0):
    return _Program(seed, twist).emit(name)


def near_program(seed, name="f"):
    """`random_program(seed)` with one decision changed: most often a callee, the places of two
    arguments or a starting value. The text differs, but the change may be to dead code."""
    original, generator = _Program(seed, 0), random.Random(seed)
    text = original.emit(name)
    while True:
        any_decision = generator.randint(1, original.decisions)
        twist = generator.choice([any_decision, *original.notable])
        if (near := random_program(seed, name, twist)) != text:
            return near


@dataclass(frozen=True)
class _Helper:
    """`lead` is the role of an extra first parameter: a "divisor" must be positive, and a "depth"
    bounds a recursion. One that reads takes the memory last."""

    name: str
    level: int
    parameters: tuple[str, ...]
    results: tuple[str, ...]
    lead: str = ""

    def types(self):
        return ["i32"] * bool(self.lead) + [*self.parameters] + [MEMORY] * (self.level >= _READS)

    def is_like(self, other):
        return (self.lead, self.types(), self.results) == (other.lead, other.types(), other.results)


class _Program(CarryingWriter):
    def emit(self, name):
        self.name, self.helpers = name, []
        self.tables = self.globals("table", "constant, ")
        self.states = self.globals("state", "")
        signatures = self.random.choices(_SIGNATURES, k=2)
        kinds = [self.small] * 6 + [self.dividing, self.recursive, self.recursive, self.long]
        for _ in range(self.random.randint(2, 4)):
            self.random.choice(kinds)(*self.random.choice(signatures))
        self.allow(_WRITES, 50)
        self.function(name, ["i32", "i32", "i32", "f32", MEMORY], ["i32"], self.main)
        return "\n".join(self.lines) + "\n"

    def globals(self, kind, flags):
        """Two of them may start out equal."""
        names = [f"{self.name}_{kind}{n}" for n in range(self.random.choice([0, 0, 1, 2]))]
        for name in names:
            first = self.random.randrange(2) + 2 * self.twisted()
            value = f"dense<{[first, 3, -1, 4, 1, -5, 9, 2]}> : tensor<8xi32>"
            properties = f'initial_value = {value}, sym_name = "{name}", type = {MEMORY}'
            self.op("memref.global", properties=f"{flags}{properties}, {_PRIVATE}")
        return names

    def allow(self, level, size):
        """The next function stops nesting once it has `size` lines."""
        self.level, self.limit = level, len(self.lines) + size

    def main(self, arguments):
        values, outcomes = arguments, []
        for helper in self.helpers:
            if self.random.random() < 0.8:
                values = values + self.call_helper(helper, values)
                outcomes.append(values[-1])
            if len(self.lines) < self.limit:
                step = self.random.choice([self.statements] * 4 + [self.control_flow])
                values = step(values, 0)
                outcomes.append(values[-1])
        return [
            self.digest([self.pair(values)[0], *(each for each in outcomes if each[1] != MEMORY)])
        ]

    def statements(self, values, depth):
        simple = [self.integer] * 3 + [self.float, self.select, self.call, self.call]
        nested = [self.branch, self.switch, self.affine_loop]
        if self.level >= _TRAPS:
            nested += [self.loop, self.loop, self.while_loop, self.division]
        if self.level >= _READS:
            simple += [self.load, self.load_global]
            nested += [self.far_load]
        if self.level >= _WRITES:
            simple += [self.store, self.store_global]
            nested += [self.while_loop, self.blocks]
        values = list(values)
        for _ in range(self.random.randint(1, 3 if depth == 0 else 1)):
            has_room = depth < 2 and len(self.lines) < self.limit
            kinds = nested if has_room and self.random.random() < 0.5 / (depth + 1) else simple
            values += self.random.choice(kinds)(values, depth + 1)
        return values

    def memory_among(self, names, values):
        if not names:
            return self.pick(values, MEMORY)
        name = names[self.random.randrange(len(names)) - self.twisted()]
        return self.op("memref.get_global", [], MEMORY, f"name = @{name}")

    def load_global(self, values, _):
        memory = self.memory_among(self.tables + self.states, values)
        return [self.op("memref.load", [memory, self.index(values)], "i32")]

    def store_global(self, values, depth):
        memory = self.memory_among(self.states, values)
        others = [each for each in values if each[1] != MEMORY]
        return [memory, *self.store([*others, memory], depth)]

    def call(self, values, depth):
        allowed = [each for each in self.helpers if each.level <= self.level]
        if not allowed:
            return self.integer(values, depth)
        return self.call_helper(self.random.choice(allowed), values)

    def call_helper(self, helper, values):
        twins = [each for each in self.helpers if each.is_like(helper)]
        if len(twins) > 1 and self.notably_twisted():
            helper = twins[twins.index(helper) - 1]
        if helper.lead != "divisor":
            lead = [self.masked(values)] if helper.lead else []
            return self.observed(self.call_with(helper, lead, values))

        def guarded():
            self.op("scf.yield", [self.digest(self.call_with(helper, [divisor], values))])

        divisor = self.pick(values)
        positive = self.compare(4, [divisor, self.constant(0)])
        return self.holder(
            "scf.if", [positive], ["i32"], guarded, lambda: self.op("scf.yield", [divisor])
        )

    def call_with(self, helper, lead, values):
        arguments = [self.pick(values, type) for type in helper.types()[len(lead) :]]
        if self.notably_twisted():
            arguments[:2] = arguments[1::-1]
        return self.call_of(helper.name, lead + arguments, helper.results)

    def declare(self, level, parameters, results, lead=""):
        return _Helper(f"{self.name}_{self.fresh('')[0][1:]}", level, parameters, results, lead)

    def define(self, helper, size, body):
        """`body` is given values, among which is a float, and gives what to return."""

        def with_float(arguments):
            floats = [] if "f32" in helper.parameters else [self.constant("1.500000e+00", "f32")]
            return body(arguments + floats)

        self.allow(helper.level, size)
        flags = ["no_inline"] * (self.random.random() < 0.2)
        self.function(helper.name, helper.types(), helper.results, with_float, _PRIVATE, *flags)

    def outputs(self, values, types):
        """The first is made from the newest integers, so that little is dead."""
        newest = [each for each in values if each[1] == "i32"][-2:]
        return [self.digest(newest), *(self.pick(values, type) for type in types[1:])]

    def simple_helper(self, helper, size, work):
        self.define(helper, size, lambda values: self.outputs(work(values), helper.results))
        self.helpers.append(helper)

    def small(self, *signature):
        def work(values):
            return (self.control_flow if self.random.random() < 0.08 else self.statements)(
                values, 0
            )

        level = self.random.choice([_PURE, _PURE, _TRAPS, _READS, _WRITES])
        self.simple_helper(self.declare(level, *signature), self.random.choice([0, 0, 8]), work)

    def dividing(self, *signature):
        """It traps unless its caller guards it."""

        def work(values):
            name = self.random.choice(["arith.divsi", "arith.remui"])
            return [*values, self.op(name, [self.pick(values), values[0]], "i32")]

        self.simple_helper(self.declare(_TRAPS, *signature, "divisor"), 0, work)

    def long(self, *signature):
        """A chain, which no merging shortens."""

        def work(values):
            values = self.statements(values, 1)
            total = self.pick(values)
            for _ in range(self.random.choice([self.random.randint(20, 100), 110])):
                name = self.random.choice(["addi", "addi", "subi", "xori", "muli"])
                total = self.op(f"arith.{name}", [total, self.pick(values)], "i32")
            return [*values, total]

        level = self.random.choice([_PURE, _PURE, _READS, _WRITES])
        self.simple_helper(self.declare(level, *signature), 0, work)

    def recursive(self, *signature):
        """One function that calls itself, or two that call each other."""
        level = self.random.choice([_TRAPS, _READS, _WRITES])
        ring = [self.declare(level, *signature, "depth") for _ in range(self.random.randint(1, 2))]
        for caller, callee in zip(ring, ring[::-1], strict=True):
            self.define(caller, 0, lambda values, callee=callee: self.recursion(callee, values))
        self.helpers += ring

    def recursion(self, callee, values):
        def deeper():
            inner = self.statements(values, 1)
            less = self.op("arith.subi", [values[0], self.constant(1)], "i32")
            results = self.call_with(callee, [less], inner)
            self.op("scf.yield", self.outputs(inner + results, callee.results))

        def bottom():
            self.op("scf.yield", [self.pick(values, type) for type in callee.results])

        more = self.compare(4, [values[0], self.constant(0)])
        return self.holder("scf.if", [more], callee.results, deeper, bottom)
