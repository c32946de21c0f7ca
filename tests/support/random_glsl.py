"""Seeded random compute shaders without races or undefined behaviour.

Each thread reads and writes one `uint` of the buffer. Shared arrays are written in one phase and
read by other threads in later ones, so a wrong overlap changes the result.
"""

import random

THREADS = 16

# The declaration, a store of `v` by thread `t`, and a load of what thread `t` stored.
ARRAYS = [
    ("uint {}[16]", "{}[t] = v", "{}[t]"),
    ("uint {}[4][4]", "{}[t / 4u][t % 4u] = v", "{}[t / 4u][t % 4u]"),
    ("uint {}[N]", "{}[t * (N / 16u)] = v", "{}[t * (N / 16u)]"),
    ("uint {}[32]", "for (uint q = t; q < 32u; q += 16u) {}[q] = v + q", "{}[t + 16u]"),
    ("float {}[16]", "{}[t] = float(v & 255u)", "uint({}[t])"),
    ("uvec2 {}[16]", "{}[t] = uvec2(v, ~v)", "{}[t].y"),
]

_PARTS = ["u.x", "u.y", "u[2]", "u.w", "s.n", "s.p.x", "s.p.y", "s.q[0]", "s.q[1]", "r[0]", "r[3]"]
_DYNAMIC_PARTS = ["u[a & 3u]", "s.q[b & 1u]", "r[c & 3u]"]


def random_shader(seed, shared=True, aggregates=False):
    """With `aggregates` it also has local vectors, structs and arrays, and passes them around."""
    return (_AggregateGenerator if aggregates else _Generator)(seed).shader(shared)


class _Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = 0
        self.functions = 0

    def prelude(self):
        return ""

    def locals(self):
        """Declarations that follow those of `a`, `b` and `c` in each function."""
        return ""

    def epilogue(self):
        return ""

    def shader(self, shared):
        helpers = self.prelude()
        for number in range(self.random.randint(0, 2)):
            body = self.locals() + self.statements(2, "function") + self.epilogue()
            helpers += (
                f"uint f{number}(uint a, inout uint b) {{ uint c = 3u; {body} return a ^ c; }}\n"
            )
            self.functions += 1
        self.arrays = [self.random.choice(ARRAYS) for _ in range(4 * shared)]
        declarations = "".join(
            f"""shared {declared.format(f"s{n}")};
            void put{n}(uint t, uint v) {{ {store.format(f"s{n}")}; }}
            uint get{n}(uint t) {{ return {load.format(f"s{n}")}; }}\n"""
            for n, (declared, store, load) in enumerate(self.arrays)
        )
        body = self.phases(2, []) if shared else self.statements(3, "")
        return f"""#version 450
            layout(local_size_x = {THREADS}) in;
            layout(std430, binding = 0) buffer B {{ uint d[]; }};
            layout(constant_id = 0) const uint N = 16u;
            {declarations}{helpers}
            void main() {{
              uint t = gl_LocalInvocationID.x, g = gl_GlobalInvocationID.x;
              uint a = d[g], b = g, c = 7u;
              {self.locals()}{body}{self.epilogue()}
              d[g] = a + 31u * b + 977u * c;
            }}"""

    def phases(self, depth, written):
        """Code that all threads run together. `written` are the arrays that may be read."""
        text, choose = "", self.random
        for _ in range(choose.randint(2, 4)):
            kind = choose.random()
            if kind < 0.2 and depth:
                name = self.counter()
                inner = self.phases(depth - 1, list(written))
                exit = choose.choice(["", "", f"if ({name} == gl_WorkGroupID.x) break;"])
                text += f"for (uint {name} = 0u; {name} < 3u; {name}++) {{ {exit} {inner} }}\n"
            elif kind < 0.3 and depth:
                text += (
                    f"if (gl_WorkGroupID.x == 1u) {{ {self.phases(depth - 1, list(written))} }}\n"
                )
            elif kind < 0.45:
                text += self.statements(2, "")
            else:
                number = choose.randrange(len(self.arrays))
                guard = "if (t < 8u) " if number in written and choose.random() < 0.3 else ""
                text += f"{guard}put{number}(t, {self.expression(1)}); barrier();\n"
                written.append(number)
                for each in dict.fromkeys([number, choose.choice(written[-3:])]):
                    text += f"a = a * 3u + get{each}((t + {choose.randint(1, 15)}u) % 16u);"
                text += "barrier();\n"
        return text

    def statements(self, depth, context):
        return "\n".join(self.statement(depth, context) for _ in range(self.random.randint(1, 3)))

    def statement(self, depth, context):
        choose = self.random
        kind = choose.choice(["assign", "exit", *["if", "if", "loop", "switch"] * bool(depth)])
        exits = ["break;"] * ("loop" in context or "switch" in context)
        exits += ["continue;"] * ("loop" in context)
        exits += [f"return {self.expression(1)};"] * ("function" in context)
        if kind == "exit" and exits:
            return f"if ({self.condition()}) {{ c += a; {choose.choice(exits)} }}"
        if kind == "if":
            otherwise = f"else {{ {self.statements(depth - 1, context)} }}" * choose.randint(0, 1)
            return (
                f"if ({self.condition()}) {{ {self.statements(depth - 1, context)} }} {otherwise}"
            )
        if kind == "loop":
            i, body = self.counter(), self.statements(depth - 1, context + " loop")
            limit = choose.choice(["3u", "(a & 3u)"])
            return choose.choice(
                [
                    f"for (uint {i} = 0u; {i} < {limit}; {i}++) {{ b += {i}; {body} }}",
                    f"{{ uint {i} = 0u; do {{ {body} }} while (++{i} < {limit}); c ^= {i}; }}",
                    f"{{ uint {i} = 0u; while (true) {{ if (++{i} > {limit}) break; {body} }} }}",
                ]
            )
        if kind == "switch":
            labels = choose.sample(["case 0u:", "case 1u: case 3u:", "case 2u:", "default:"], 3)
            cases = "".join(
                f"{label} {self.statements(depth - 1, context + ' switch')}"
                + choose.choice(["break;", "break;", "", choose.choice(["", *exits])])
                for label in labels
            )
            return f"switch ({self.expression(1)} & 3u) {{ {cases} }}"
        if self.functions and choose.random() < 0.3:
            return f"a = f{choose.randrange(self.functions)}({self.expression(1)}, b);"
        return f"{choose.choice('abc')} = {self.expression(2)};"

    def condition(self):
        comparison = f"({self.expression(1)} & 7u) {self.random.choice(['<', '>=', '=='])} 3u"
        guarded = "(b & 3u) != 0u && a / (b & 3u) > c"
        return self.random.choice([comparison, comparison, guarded])

    def expression(self, depth):
        if not depth:
            return self.random.choice(["a", "b", "c", "a", "b", "5u", "12u"])
        left, right = self.expression(depth - 1), self.expression(self.random.randrange(depth))
        return f"({left} {self.random.choice('+++**-^|&')} {right})"

    def counter(self):
        self.counters += 1
        return f"i{self.counters}"


class _AggregateGenerator(_Generator):
    """Every function has a vector `u`, a struct `s` and an array `r`, all set from the start."""

    def __init__(self, seed):
        super().__init__(seed)
        self.procedures = 0
        self.dynamic = self.random.sample(_DYNAMIC_PARTS, self.random.randint(0, 2))

    def prelude(self):
        text = "struct S { uint n; uvec2 p; uint q[2]; };\n"
        for number in range(self.random.randint(1, 2)):
            text += f"""void p{number}(in uvec2 x, out uint y, inout S z, inout uint b) {{
              uint a = x.x, c = x.y ^ z.p.y; {self.locals()} {self.statements(1, "")}
              y = {self.expression(1)}; z.{self.random.choice(["n", "p.x", "q[1]"])} += y; }}\n"""
            self.procedures += 1
        return text

    def locals(self):
        declarations = [
            "uvec4 u = uvec4(a, b, c, 1u);",
            "S s = S(b, uvec2(a, 2u), uint[2](c, a));",
            "uint r[4] = uint[4](c, 9u, a, b);",
            "uvec4 u; u.wx = uvec2(a, 4u); u.yz = uvec2(b);",
            "S s; s.n = c; s.p = uvec2(b, a); s.q[0] = 6u; s.q[1] = b;",
            "uint r[4]; r[2] = a; r[0] = b; r[3] = c; r[1] = 8u;",
        ]
        return " ".join(self.random.choice(declarations[n::3]) for n in range(3))

    def epilogue(self):
        return "c += u.x + 3u * u.y + 5u * u.w + 7u * s.n + 11u * s.p.x + s.q[1] + r[0] - r[3];"

    def part(self):
        return self.random.choice(_PARTS + self.dynamic * 2)

    def expression(self, depth):
        return (
            self.part() if not depth and self.random.random() < 0.3 else super().expression(depth)
        )

    def statement(self, depth, context):
        choose, value = self.random, self.expression(1)
        if choose.random() < 0.6:
            return super().statement(depth, context)
        to, source = ("".join(choose.sample("xyzw", 2)) for _ in range(2))
        kinds = [
            f"{self.part()} = {value};",
            f"{self.part()} += {value};",
            f"u.{to} = u.{source} + uvec2({value}, a);",
            f"s.p = u.{source};",
            "u = u.yzwx;",
            f"{{ S old = s; s.n = {value}; b += old.n; if (a > c) s = old; }}",
        ]
        if self.procedures:
            output = choose.choice(["a", "c", "u.z", "r[1]"])
            kinds += [f"p{choose.randrange(self.procedures)}(u.{source}, {output}, s, b);"] * 3
        return choose.choice(kinds)
