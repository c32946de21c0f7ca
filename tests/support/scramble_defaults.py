"""Writing out, or leaving out, the properties that only state a default."""

import re

from tests.support import symbols

# The ops, the property and its default.
_DEFAULTS = [
    (
        r"arith\.(add|sub|mul|div|rem|neg|cmp|m(ax|in)(imum|num))f"
        r"|math\.(absf|atan2|exp|fma|fpowi|log2?|r?sqrt|tanh)",
        "fastmath",
        "#arith.fastmath<none>",
    ),
    (r"arith\.(add|sub|mul|shl|trunc)i", "overflowFlags", "#arith.overflow<none>"),
    (r"llvm\.f(add|sub|mul|div)", "fastmathFlags", "#llvm.fastmath<none>"),
    (r"memref\.(load|store)", "nontemporal", "false"),
    (r"(func|tt)\.func|memref\.global", "sym_visibility", '"public"'),
]


def toggle_defaults(module, generator):
    for op in module.walk():
        for key, default in _defaults_of(op):
            is_default = op.properties.get(key, default) == default and key not in op.attributes
            if is_default and generator.random() < 0.5 and not op.properties.pop(key, None):
                op.properties[key] = default


def _defaults_of(op):
    yield from ((key, value) for names, key, value in _DEFAULTS if re.fullmatch(names, op.name))
    if symbols.has_body(op):
        yield "arg_attrs", symbols.empty_dictionaries(len(op.blocks()[0].arguments))
        for end in symbols.returns_of(op)[:1]:
            yield "res_attrs", symbols.empty_dictionaries(len(end.operands))
