"""Random TIR functions that repeat their expressions, and would trap without their guards."""

import random

from tvm import ir, tirx
from tvm.ir import prim

SIZE = 16
COMMUTING = [prim.Add, prim.Mul, prim.Min, prim.Max, prim.BitwiseXor, prim.BitwiseAnd]
MIRRORS = {prim.LT: prim.GT, prim.LE: prim.GE, prim.EQ: prim.EQ, prim.NE: prim.NE}


def integer(value):
    return prim.IntImm("int32", value)


class RandomFunction:
    """`main(data, a, b)`. Only the names of its variables depend on `spelling`."""

    def __init__(self, seed, spelling=0):
        self.random, self.names = random.Random(seed), random.Random(spelling)
        self.data = tirx.decl_buffer((SIZE,), "int32", "data")
        parameters = [self.variable(), self.variable()]
        body = self.statements(list(parameters), 0)
        function = tirx.PrimFunc([self.data, *parameters], body)
        self.function = function.with_attr("global_symbol", "main")

    def variable(self):
        return ir.Var(f"v{self.names.randrange(10_000, 100_000)}", "int32")

    def index(self, pool):
        return prim.BitwiseAnd(self.random.choice(pool), integer(self.random.choice([1, SIZE - 1])))

    def condition(self, pool):
        a, b = self.random.choice(pool[:4]), self.random.choice(pool[-3:])
        kind = self.random.choice(list(MIRRORS))
        return kind(a, b) if self.random.random() < 0.5 else MIRRORS[kind](b, a)

    def quotient(self, pool):
        """With the test that makes it safe."""
        a, b = self.random.choice(pool[:3]), self.random.choice(pool[:2])
        kind = self.random.choice([prim.Div, prim.FloorMod])
        return kind(a, b), prim.GT(b, integer(0))

    def expression(self, pool):
        """Small enough never to overflow. It may join `pool`, to be used again."""
        a, b = self.random.choice(pool), self.random.choice(pool[-4:])
        match self.random.choice("old old swap new new load load choice guarded real".split()):
            case "old":
                return a
            case "swap" if type(a) is prim.BitwiseAnd and type(a.a) in COMMUTING:
                new = prim.BitwiseAnd(type(a.a)(a.a.b, a.a.a), a.b)
            case "load":
                new = tirx.BufferLoad(self.data, [self.index(pool)])
            case "choice":
                new = prim.Select(prim.Or(self.condition(pool), self.condition(pool)), a, b)
            case "guarded":
                quotient, is_safe = self.quotient(pool)
                new = tirx.if_then_else(is_safe, prim.Sub(quotient, quotient.b), a)
            case "real":
                new = prim.Cast("int32", tirx.sqrt(tirx.abs(prim.Cast("float32", a))))
            case _:
                new = prim.BitwiseAnd(self.random.choice([*COMMUTING, prim.Sub])(a, b), integer(63))
        if len(str(new)) < 80:  # TVM's simplifier takes exponential time on deep ones.
            pool.append(new)
        return new

    def store(self, pool, value):
        value = prim.Add(value, prim.Sub(self.expression(pool), self.expression(pool)))
        return tirx.BufferStore(self.data, prim.BitwiseAnd(value, integer(127)), [self.index(pool)])

    def statements(self, pool, depth):
        found = [self.statement(pool, depth) for _ in range(self.random.randint(2, 4))]
        return tirx.stmt_seq(*found, self.store(pool, pool[-1]))

    def statement(self, pool, depth):
        kinds = "store store bind bind guard if for while".split()
        match self.random.choice(kinds[: 5 if depth > 1 else None]):
            case "store":
                return self.store(pool, self.expression(pool))
            case "bind":
                value = self.expression(pool)
                pool.append(variable := self.variable())
                return tirx.Bind(variable, value)
            case "guard":
                quotient, is_safe = self.quotient(pool)
                return tirx.IfThenElse(is_safe, self.store(pool, quotient), None)
            case "if":
                condition = prim.LT(self.expression(pool), self.expression(pool))
                arms = [self.statements(list(pool), depth + 1) for _ in "ab"]
                return tirx.IfThenElse(condition, *arms)
            case "for":
                counter, extent = self.variable(), self.index(pool)
                body = self.statements([*pool, counter], depth + 1)
                return tirx.For(counter, integer(0), extent, tirx.ForKind.SERIAL, body)
        cell = tirx.decl_buffer((1,), "int32", "cell", scope="local")
        left = prim.Sub(tirx.BufferLoad(cell, [integer(0)]), integer(1))
        body = self.statements([*pool, left], depth + 1)
        body = tirx.stmt_seq(body, tirx.BufferStore(cell, left, [integer(0)]))
        start = tirx.BufferStore(cell, integer(3), [integer(0)])
        before = tirx.Bind(self.variable(), left)
        loop = tirx.While(prim.GT(left, integer(0)), body)
        return tirx.stmt_seq(tirx.AllocBuffer(cell), start, before, loop)
