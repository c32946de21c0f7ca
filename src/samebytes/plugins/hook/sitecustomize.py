"""Calls a function of samebytes as soon as this Python has imported some package.

Python imports this at start-up, because `plugins/children.py` puts its folder on PYTHONPATH. Until
then it imports nothing that Python has not.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PENDING: "dict[str, list[str]]" = {}  # For a package, the modules with an `install`.
_SOUGHT: "set[str]" = set()


class _Finder:
    @staticmethod
    def find_spec(name: str, *where: "Any") -> "Any":
        if name not in _PENDING or name in _SOUGHT:
            return None
        _SOUGHT.add(name)  # We are among those that are asked, and another may ask us again.
        try:
            finders = [each for each in sys.meta_path if hasattr(each, "find_spec")]
            spec = next(filter(None, (each.find_spec(name, *where) for each in finders)), None)
        finally:
            _SOUGHT.remove(name)
        if spec and spec.loader:
            usual = spec.loader.exec_module

            def exec_module(module: "Any") -> None:
                usual(module)
                for hook in _PENDING.pop(module.__name__, []):
                    _install(hook)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


def _install(hook: str) -> None:
    from importlib import import_module, util

    if util.find_spec("samebytes") is None:  # It is in another environment than the command's.
        sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(_FOLDER))))
    name, *arguments = hook.split(":")
    try:
        import_module(name).install(*arguments)
    except Exception as error:  # The command's own work must go on.
        print(f"samebytes: cannot load into {sys.executable}: {error!r}", file=sys.stderr)


for _variable in "SAMEBYTES_RACES_HOOKS", "SAMEBYTES_ENABLE_HOOKS":
    for _word in os.environ.get(_variable, "").split():
        _package, _hook = _word.split("=")
        _PENDING.setdefault(_package, []).append(_hook)
sys.meta_path.insert(0, _Finder)

# Run the sitecustomize that this one hides.
_ours = sys.modules.pop(__name__)
sys.path[:] = [each for each in sys.path if os.path.abspath(each) != _FOLDER]
try:
    __import__(__name__)
except ImportError as error:
    sys.modules[__name__] = _ours
    if error.name != __name__:
        raise
