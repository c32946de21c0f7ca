"""A list of Triton kernels to compile with no GPU, as the benchmarks read it.

It is JSON, with an entry for each kernel: {"file": ..., "name": ..., "signature": {...},
"constants": {...}, "options": {...}}. A constant that is a type is written {"dtype": "fp16"}.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from prerequisites import modules_of

with modules_of(".tools/frameworks/bin/python", "tools/test-plugins"):
    import triton
    from triton.compiler import ASTSource

    from tests.plugins.triton import kernels


@dataclass(frozen=True)
class Kernel:
    title: str
    source: str
    name: str = "kernel"
    signature: dict[str, str] = field(default_factory=lambda: kernels.SIGNATURE)
    constants: dict[str, Any] = field(default_factory=lambda: {"BLOCK": 64})
    options: dict[str, Any] = field(default_factory=dict)

    def prepared(self, source: str, folder: str) -> Any:
        """Pointers and integers are multiples of 16, as in most launches."""
        types = enumerate(self.signature.values())
        aligned = {(n,): [["tt.divisibility", 16]] for n, type in types if type[0] in "*i"}
        constants = {
            name: triton.language.dtype(value["dtype"]) if isinstance(value, dict) else value
            for name, value in self.constants.items()
        }
        function = kernels.loaded(source, folder, self.name)
        return ASTSource(function, self.signature, constants, aligned)


def listed(path: Path | None) -> list[Kernel]:
    """Without a list, the tests' own."""
    if path is None:
        return [Kernel(name, getattr(kernels, name)) for name in ("PRODUCTS", "MOMENTS", "MATMUL")]
    return [
        Kernel(
            "/".join(Path(each["file"]).with_suffix("").parts[-2:]),
            (path.parent / each["file"]).read_text(),
            *[each[key] for key in ("name", "signature", "constants")],
            each.get("options", {}),
        )
        for each in json.loads(path.read_text())
    ]
