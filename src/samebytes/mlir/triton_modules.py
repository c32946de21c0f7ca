"""Text to and from Triton's modules. Its bindings parse only files, and have no generic printer."""

import os
import re
import tempfile
from importlib import import_module

from samebytes.hints import Any, Final
from samebytes.patterns import lazy_pattern

_MARK: Final = "a_mark_of_samebytes"
_MARKED: Final = lazy_pattern(rf" \{{{_MARK}\}}|{_MARK}, |, {_MARK}")


def new_context(library: Any) -> Any:
    context = library.ir.context()
    for part in ("ir", "nvidia", "amd"):
        if hasattr(library, part):  # A build may leave a back end out.
            getattr(library, part).load_dialects(context)
    return context


def parse(text: bytes, context: Any) -> Any:
    """Raises `RuntimeError`, and Triton says why on standard error."""
    with tempfile.NamedTemporaryFile(suffix=".mlir") as file:
        return _parse(text, file.name, context)


def parse_quietly(text: bytes, context: Any) -> Any:
    """Raises `SyntaxError`, with what Triton said. What has no location has one in `<stdin>`."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as said:
        path, standard_error = os.path.join(folder, "<stdin>"), os.dup(2)
        os.dup2(said.fileno(), 2)
        try:
            return _parse(text, path, context)
        except RuntimeError:
            said.seek(0)
            raise SyntaxError(said.read().decode(errors="replace").replace(path, "-")) from None
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)


def printed(module: Any, generic: bool, locations: bool) -> str:
    """MLIR prints what does not verify in generic form, so that form spoils `module` for good."""
    if generic:
        builder = import_module("triton._C.libtriton").ir.builder(module.context)
        module.set_attr(_MARK, builder.get_unit_attr())
    text: str = module.str() if locations else module.str_nodebug()
    if "/<stdin>" in text:
        text = re.sub(r'"[^"\n]*/<stdin>"', '"<stdin>"', text)
    start = text.rfind("\n})") + 1  # Of the module's last line.
    return text[:start] + _MARKED.sub("", text[start:], count=1) if generic else text


def _parse(text: bytes, path: str, context: Any) -> Any:
    with open(path, "wb") as file:
        file.write(text)
    module = import_module("triton._C.libtriton").ir.parse_mlir_module(path, context)
    module.context = context
    return module
