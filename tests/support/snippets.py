"""Small programs in custom syntax, for tests that show one behaviour each."""

import re

from samebytes import optimize
from tests.support import tools

ARGUMENTS = (
    "%a: i32, %b: i32, %x: f32, %y: f32, %c: i1, %i: index, %n: index, "
    "%m: memref<?xi32>, %t: tensor<4xf32>"
)


def function(body):
    """The generic form of a function with `ARGUMENTS`. `use %v : type` is an unknown op."""
    body = re.sub(r"\buse (%[\w#]+) : (\S+)", r'"my.use"(\1) : (\2) -> ()', body)
    return tools.generic(f"func.func @f({ARGUMENTS}) {{\n{body}\nreturn\n}}")


def optimized(body, passes="normalize"):
    output = optimize(function(body), passes)
    tools.mlir_opt(output)
    assert optimize(output, passes) == output
    return output


def outline(body, passes="normalize"):
    """The ops that are left, like `cmpi if{divsi use} use`."""
    text = ""
    for line in optimized(body, passes).splitlines()[2:-3]:
        if match := re.match(r'\s*(?:%\S+ = )?"\w+\.([\w.]+)"', line):
            text += f" {match[1]}{'{' * line.endswith('({')}" if match[1] != "yield" else ""
        elif line.strip().startswith("}"):
            text += "|" if line.endswith("{") else "}"
        elif not line.strip().startswith("^bb0"):
            text += " ^"
    return text.strip().replace("{ ", "{").replace("| ", "|").replace("|}", "}")
