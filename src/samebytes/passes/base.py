"""What every pass is."""

from typing import ClassVar

from samebytes.ir.core import Module


class Pass:
    """A frozen dataclass whose fields are its options. `summary` is its line in `--help`."""

    name: ClassVar[str] = ""
    summary: ClassVar[str] = ""

    def run(self, module: Module) -> dict[str, int]:
        """Change `module`, and return named counts of what was done."""
        raise NotImplementedError
