"""The MLIR inside a Python package: the built-in one, JAX's or Triton's."""

import io
import os
import sys
import threading
from abc import abstractmethod
from contextlib import suppress
from importlib import import_module

from samebytes.errors import MissingPackageError
from samebytes.hints import Any
from samebytes.mlir.bridge import Bounded, Bridge, FailedError, Form, RejectedError
from samebytes.mlir.text import BYTECODE_MAGIC

_BUILT_IN_MLIR = "MLIR 23.0.0git"
_IREE_VERSION = "3.11.0"  # As in pyproject.toml. Another may give other hashes.

# MLIR recurses once per level of nesting, and this holds the deepest that we let through.
_STACK_BYTES = 1 << 28
_MFD_CLOEXEC = 1

Limits = tuple[int | None, int | None]


class Bindings(Bridge):
    """It aborts when it runs out of memory, so where memory is rationed it gets a process of its
    own."""

    title = ""
    package = ""
    module = ""

    def convert(self, data: bytes, form: Form, locations: bool) -> bytes:
        from importlib.util import find_spec

        if find_spec(self.module.partition(".")[0]) is None:
            raise MissingPackageError(self._what_to_install())
        if memory_limits() == (None, None):
            return self.convert_here(data, form, locations)
        from samebytes.mlir.servers import convert_apart

        return convert_apart(self, data, form, locations)

    def convert_here(self, data: bytes, form: Form, locations: bool) -> bytes:
        try:
            library = import_module(self.module)
        except ImportError as error:
            raise FailedError(f"cannot load {self.title}: {error}") from None
        outcome: list[bytes | BaseException] = []

        def reprint() -> None:
            try:
                outcome.append(self._reprint(library, data, form, locations))
            except BaseException as error:
                outcome.append(error)

        usual_stack = threading.stack_size(_STACK_BYTES)
        try:
            (thread := threading.Thread(target=reprint)).start()
        except RuntimeError:
            raise FailedError(f"no memory or no thread is left for {self.title}") from None
        finally:
            threading.stack_size(usual_stack)
        thread.join()
        if isinstance(result := outcome.pop(), BaseException):
            raise result
        return result

    def _what_to_install(self) -> str:
        return f"this syntax needs {self.title}: pip install {self.package}"

    @abstractmethod
    def _reprint(self, library: Any, data: bytes, form: Form, locations: bool) -> bytes: ...


class BuiltIn(Bindings):
    title = "the built-in MLIR"
    package = "iree-base-compiler"
    # `iree.compiler.ir` is this, plus attribute builders that take 0.1 s to import NumPy.
    module = "iree.compiler._mlir_libs._mlir"

    def _reprint(self, library: Any, data: bytes, form: Form, locations: bool) -> bytes:
        # To load all dialects takes 5 ms, but only that loads `index`.
        needs_all = data.startswith(BYTECODE_MAGIC) or b"index." in data or b"#index" in data
        context = library.ir.Context(load_on_create_dialects=None if needs_all else [])
        return _reprint(library.ir, context, data, form, locations)

    def _what_to_install(self) -> str:
        return (
            "custom syntax and bytecode need the MLIR in IREE, which is not installed: "
            f"pip install {self.package}=={_IREE_VERSION}"
        )

    def _advice(self) -> str:
        return (
            f"\nnote: for a dialect or version other than the built-in {_BUILT_IN_MLIR}, "
            "name your own tool with --mlir-opt TOOL"
        )


class Jaxlib(Bindings):
    title = "JAX's MLIR"
    package = "jaxlib"
    module = "jaxlib.mlir.ir"

    def _reprint(self, library: Any, data: bytes, form: Form, locations: bool) -> bytes:
        context, upstream = library.Context(), library.DialectRegistry()
        try:
            _jaxlib("_jax_mlir_ext").register_dialects(upstream)
            context.append_dialect_registry(upstream)
            context.load_all_available_dialects()
            _jaxlib("_mlirHlo").register_mhlo_dialect(context)
            for dialect in ("_chlo", "_sdy", "_sdyMpmd", "_stablehlo"):
                _jaxlib(dialect).register_dialect(context)
        except (ImportError, AttributeError):
            raise FailedError("this jaxlib cannot be used; samebytes knows 0.9 to 0.12") from None
        return _reprint(library, context, data, form, locations)


class Triton(Bindings):
    title = "Triton's MLIR"
    package = "triton"
    module = "triton._C.libtriton"

    def _reprint(self, library: Any, data: bytes, form: Form, locations: bool) -> bytes:
        from samebytes.mlir import triton_modules

        if form == "bytecode":
            raise FailedError("Triton cannot write bytecode")
        try:
            module = triton_modules.parse_quietly(data, triton_modules.new_context(library))
        except SyntaxError as error:
            raise RejectedError(error.msg) from None
        return triton_modules.printed(module, form == "generic", locations).encode()


BY_PACKAGE: dict[str, type[Bindings]] = {each.package: each for each in (BuiltIn, Jaxlib, Triton)}


def _jaxlib(extension: str) -> Any:
    return import_module(f"jaxlib.mlir._mlir_libs.{extension}")


def memory_limits() -> Limits:
    return _limit("RLIMIT_AS"), _limit("RLIMIT_DATA")


def _limit(name: str) -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limit = resource.getrlimit(getattr(resource, name))[0]
    return None if limit == resource.RLIM_INFINITY else limit


def _reprint(ir: Any, context: Any, data: bytes, form: Form, locations: bool) -> bytes:
    context.enable_multithreading(False)
    context.allow_unregistered_dialects = True
    # Warnings would go to standard error. Errors reach the exception first.
    with context.attach_diagnostic_handler(lambda _: True):
        try:
            module = ir.Module.parse(data, context)
        except ir.MLIRError as error:
            lines = [f"{each.location}: error: {each.message}" for each in error.error_diagnostics]
            raise RejectedError("\n".join(lines) or str(error)) from None
    if form == "bytecode":
        module.operation.write_bytecode(written := io.BytesIO())
        return written.getvalue()
    options = {
        "print_generic_op_form": form == "generic",
        "enable_debug_info": locations,
        "assume_verified": True,
    }
    if data.startswith(BYTECODE_MAGIC):
        module.operation.print(file=(printed := Bounded(data)), binary=True, **options)
        return printed.getvalue()
    return _printed(module.operation, options)


def _printed(operation: Any, options: dict[str, bool]) -> bytes:
    """Printing to a path is three times as fast as printing to Python, but MLIR aborts if a write
    fails. So the path is that of a file in memory, which no full disk can cut short."""
    if sys.platform == "linux" and _limit("RLIMIT_FSIZE") is None:
        with suppress(OSError, ValueError), open(_memory_file(), "rb") as file:
            path = f"/proc/self/fd/{file.fileno()}"
            if os.access(path, os.W_OK):
                operation.print(file=path, **options)
                return file.read()
    return bytes(operation.get_asm(binary=True, **options))


def _memory_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("mlir")
    import ctypes  # conda's Python is built without that.

    return int(ctypes.CDLL(None).memfd_create(b"mlir", _MFD_CLOEXEC))


def describe_bindings() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        installed = version(BuiltIn.package)
    except PackageNotFoundError:
        return f"none ({BuiltIn.package} is not installed); use --mlir-opt TOOL"
    mlir = _BUILT_IN_MLIR if installed.startswith("3.11.") else "an untested MLIR"
    return f"{mlir} from {BuiltIn.package} {installed}"
