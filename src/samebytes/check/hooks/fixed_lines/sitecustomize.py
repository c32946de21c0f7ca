"""Gives sets one order and ids one value, line by line, in the Python that `samebytes check` runs.

Python imports this at start-up, because its folder is put on PYTHONPATH. That may be any Python
from 3.7 on, and it need not have samebytes installed. Each module is compiled with calls of
`samebytes_fixing` put in. Nothing is written to `__pycache__`.
"""

import ast
import atexit
import builtins
import hashlib
import importlib
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType

import samebytes_fixing  # type: ignore[import-not-found]
from samebytes_rewriting import Rewriter  # type: ignore[import-not-found]

_FOLDER = os.environ.get("SAMEBYTES_FOLDER", "")


def _compiled(path: str) -> CodeType:
    """Kept for the later runs of this check, since a large library takes many seconds."""
    with open(path, "rb") as file:
        source = file.read()
    key = os.fsencode(f"{sys.version}\0{os.path.abspath(path)}\0{path}\0") + source
    kept = os.path.join(_FOLDER, "code-" + hashlib.sha256(key).hexdigest())
    if not os.path.exists(kept):
        tree = Rewriter().visit(ast.parse(source, path))
        draft = f"{kept}-{os.getpid()}"
        with open(draft, "wb") as file:
            marshal.dump(compile(tree, path, "exec", dont_inherit=True), file)
        os.replace(draft, kept)
    with open(kept, "rb") as file:
        code: CodeType = marshal.loads(file.read())
    return code


def _get_code(loader: SourceFileLoader, name: str) -> CodeType:
    return _compiled(loader.path)


def _take_over_script(frame: FrameType, event: str, _: object) -> None:
    """No loader sees a script, so run our version of it when Python is about to run its own."""
    if event == "call" and frame.f_globals.get("__name__") == "__main__":
        sys.setprofile(None)
        path = frame.f_code.co_filename
        if frame.f_globals.get("__spec__") is None and os.path.isfile(path):
            exec(_compiled(path), frame.f_globals)
            sys.exit()


def _run_the_hidden_sitecustomize() -> None:
    ours = sys.modules.pop(__name__)
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = ours


_run_the_hidden_sitecustomize()
vars(builtins)["__samebytes__"] = samebytes_fixing
# As it ends, Python takes that name away, and would print the errors of the code that still runs.
atexit.register(lambda: os.dup2(os.open(os.devnull, os.O_WRONLY), 2))
SourceFileLoader.get_code = _get_code  # type: ignore[assignment, method-assign]
sys.setprofile(_take_over_script)
