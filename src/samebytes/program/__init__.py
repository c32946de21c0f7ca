"""A program and its reader, with the formats behind one interface.

In: a file in any format. Out: a `Program`, which runs passes and writes itself. It imports
`passes`, `compare`, `mlir` and `spirv`.
"""

from samebytes.program.program import NORMAL_FORM_VERSION, Program, collector_paused
from samebytes.program.reader import Input, Reader

__all__ = ["NORMAL_FORM_VERSION", "Input", "Program", "Reader", "collector_paused"]
