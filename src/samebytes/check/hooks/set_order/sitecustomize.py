"""Reverses iteration over sets, line by line, in the Python that `samebytes check` runs.

Python imports this at start-up, because its folder is put on PYTHONPATH. That may be any Python
from 3.6 on, and it need not have samebytes installed. Code outside the standard library is
compiled with each iterable wrapped in `_ordered`. Nothing is written to `__pycache__`.
"""

import ast
import builtins
import hashlib
import importlib
import marshal
import os
import sys
import sysconfig
import zlib
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType
from typing import Any

_FIRST_SITE = int(os.environ.get("SAMEBYTES_FIRST_SITE", "1"))
_LAST_SITE = int(os.environ.get("SAMEBYTES_LAST_SITE", "0"))
_FOLDER = os.environ.get("SAMEBYTES_FOLDER", "")
_LOG = os.path.join(_FOLDER, "sites")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep

# Functions and methods that iterate over their arguments, and whose results show the order.
_CONSUMERS = frozenset(
    "chain deque dict enumerate extend filter fromkeys iter join list map max min reduce sorted "
    "sum tuple zip".split()
)

_logged: "set[int]" = set()


def _ordered(items: Any, site: int, path: str, line: int) -> Any:
    """Allocates the same whether or not the site is reversed, or it would move other objects."""
    if getattr(type(items), "__iter__", None) not in (set.__iter__, frozenset.__iter__):
        return items
    if len(items) < 2:
        return items
    if site not in _logged:
        _logged.add(site)
        with open(_LOG, "ab") as log:
            log.write(os.fsencode(f"{site}\t{path}\t{line}\n"))
    ordered = list(items)
    if _FIRST_SITE <= site <= _LAST_SITE:
        ordered.reverse()
    return ordered


def _popped(items: Any, site: int, path: str, line: int) -> Any:
    """Stands in for the `items` of `items.pop()`."""
    ordered = _ordered(items, site, path, line)
    if ordered is items or type(items) is not set:
        return items
    items.remove(ordered[0])
    return ordered[:1]


class _Wrapper(ast.NodeTransformer):
    def __init__(self, path: str) -> None:
        self.path = path

    def wrapped(self, node: ast.expr, helper: str = "__samebytes_ordered__") -> ast.expr:
        site = zlib.crc32(os.fsencode(f"{self.path}:{node.lineno}")) | 1
        call = ast.parse(f"{helper}({site}, {self.path!r}, {node.lineno})", mode="eval").body
        assert isinstance(call, ast.Call)
        for part in ast.walk(call):
            ast.copy_location(part, node)
        call.args.insert(0, node)
        return call

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if isinstance(node, (ast.For, ast.comprehension)):
            node.iter = self.wrapped(node.iter)
        elif isinstance(node, (ast.Starred, ast.YieldFrom)):
            if not isinstance(getattr(node, "ctx", None), ast.Store):
                node.value = self.wrapped(node.value)
        elif isinstance(node, ast.Call):
            self.wrap_call(node)
        return node

    def wrap_call(self, call: ast.Call) -> None:
        name = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
        if name == "pop" and isinstance(call.func, ast.Attribute) and not call.args:
            call.func.value = self.wrapped(call.func.value, "__samebytes_popped__")
        elif name in _CONSUMERS and not (name in ("max", "min") and len(call.args) > 1):
            # The second argument of `reduce` or `sum` may be a set that must stay one.
            first = 1 if name in ("filter", "map", "reduce") else 0
            last = len(call.args) if name in ("chain", "map", "zip") else first + 1
            call.args[first:last] = [
                each if isinstance(each, ast.Starred) else self.wrapped(each)
                for each in call.args[first:last]
            ]


def _compiled(path: str) -> CodeType:
    """Kept for the later runs of this check, since a large library takes many seconds."""
    with open(path, "rb") as file:
        source = file.read()
    key = os.fsencode(f"{sys.version}\0{os.path.abspath(path)}\0{path}\0") + source
    kept = os.path.join(_FOLDER, "code-" + hashlib.sha256(key).hexdigest())
    if not os.path.exists(kept):
        tree = _Wrapper(os.path.abspath(path)).visit(ast.parse(source, path))
        draft = f"{kept}-{os.getpid()}"
        with open(draft, "wb") as file:
            marshal.dump(compile(tree, path, "exec", dont_inherit=True), file)
        os.replace(draft, kept)
    with open(kept, "rb") as file:
        code: CodeType = marshal.loads(file.read())
    return code


def _is_users(path: str) -> bool:
    return not path.startswith(_STANDARD_LIBRARY) or "-packages" + os.sep in path


def _get_code(loader: SourceFileLoader, name: str) -> "CodeType | None":
    return _compiled(loader.path) if _is_users(loader.path) else _usual_get_code(loader, name)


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
vars(builtins).update(__samebytes_ordered__=_ordered, __samebytes_popped__=_popped)
_usual_get_code = SourceFileLoader.get_code
SourceFileLoader.get_code = _get_code  # type: ignore[assignment, method-assign]
sys.setprofile(_take_over_script)
