"""All that `normalize` does to a unit whose calls and symbols are settled."""

from samebytes.hints import final
from samebytes.ir.core import Module, Operation
from samebytes.ir.walk import units
from samebytes.passes.transforms.arrangement import Arrangement
from samebytes.passes.transforms.respelling import Respeller
from samebytes.passes.transforms.simplification import Simplifier


@final
class UnitNormalizer:
    def __init__(self, module: Module, arrangement: Arrangement) -> None:
        self.respeller = Respeller(module)
        self.simplifier = Simplifier(module.signatures, arrangement)

    def run(self, root: Operation) -> None:
        """On `root` and the units inside it."""
        for unit in units(root):
            self.respeller.run(unit)
            self.simplifier.finish(unit)
