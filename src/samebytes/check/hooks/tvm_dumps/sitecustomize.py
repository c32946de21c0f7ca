"""Prints a digest of the module after each pass, in whichever TVM the Python under test imports.

Python imports this at start-up, because its folder is put on PYTHONPATH. The digest is of the
printed module, since `structural_hash` can differ where the text does not.
"""

import hashlib
import importlib
import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any


def _instrument(tvm: Any) -> None:
    def dump(_: object, module: Any, information: Any) -> None:
        digest = hashlib.sha256(module.script().encode()).hexdigest()
        os.write(
            2, f"\n// -----// IR Dump After {information.name} //----- //\n{digest}\n".encode()
        )
        os.write(2, b"remark: what follows is no part of that dump\n")

    dumper = tvm.ir.instrument.pass_instrument(type("Dumper", (), {"run_after_pass": dump}))
    context = tvm.ir.transform.PassContext
    usual_enter = context.__enter__

    def add_dumper(current: Any) -> None:
        if not any(isinstance(each, dumper) for each in current.instruments):
            current.override_instruments([*current.instruments, dumper()])

    def enter(self: Any) -> Any:
        usual_enter(self)
        add_dumper(self)
        return self

    context.__enter__ = enter
    add_dumper(context.current())


def _exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
    _usual_exec_module(loader, module)
    if module.__name__ == "tvm":
        _instrument(module)


# Run the sitecustomize that this one hides.
_ours = sys.modules.pop(__name__)
sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
try:
    importlib.import_module(__name__)
except ImportError:
    sys.modules[__name__] = _ours

_usual_exec_module = SourceFileLoader.exec_module
SourceFileLoader.exec_module = _exec_module  # type: ignore[assignment, method-assign]
