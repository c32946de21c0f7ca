"""The normal form in place of JAX's module, before both its cache key and XLA see it."""

import os
import threading
from contextlib import suppress
from hashlib import sha256
from typing import Any

import jax
from jax._src import compiler
from jaxlib.mlir import ir

from samebytes import files
from samebytes.errors import InputError
from samebytes.jax.names import join_call_sites
from samebytes.mlir.debug import strip_debug_information
from samebytes.plugins.journal import Journal, snapshot
from samebytes.plugins.patches import Patches
from samebytes.program import Reader

_READER = Reader(locations=True)  # It keeps the facts that it has loaded.


def install(journal: Journal) -> Patches:
    earlier = compiler.compile_or_get_cached
    hook = earlier if isinstance(earlier, _Hook) else _Hook(earlier, compiler._cache_read, journal)
    patches = Patches(
        [(compiler, "compile_or_get_cached", hook), (compiler, "_cache_read", hook.read)]
    )
    jax.clear_caches()
    patches.on_disable(jax.clear_caches)
    return patches


class _Hook:
    def __init__(self, compile: Any, read: Any, journal: Journal) -> None:
        self._compile = compile
        self._read = read
        self._journal = journal
        self._latest: dict[str, bytes] = {}
        self._this_thread = threading.local()

    def __call__(
        self, backend: Any, module: Any, devices: Any, *others: Any, **options: Any
    ) -> Any:
        name = ir.StringAttr(module.operation.attributes["sym_name"]).value
        self._this_thread.seconds_saved = None
        try:
            text = module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
            normal_form = ir.Module.parse(_normal_form(text), module.context)
            executable = self._compile(backend, normal_form, devices, *others, **options)
        except Exception as error:
            failure = error
        else:
            settings = {
                "jax": jax.__version__,
                "platform": backend.platform,
                "devices": devices.shape,
            }
            self._note(name, snapshot(text, settings | {"XLA_FLAGS": os.getenv("XLA_FLAGS")}))
            return executable
        # Where XLA fails on JAX's own module too, the user gets that error.
        executable = self._compile(backend, module, devices, *others, **options)
        self._journal.failure(name, failure)
        return executable

    def read(self, *arguments: Any, **options: Any) -> Any:
        """JAX's cache gives an executable and the seconds that it took, or two Nones."""
        found = self._read(*arguments, **options)
        self._this_thread.seconds_saved = found[1]
        return found

    def _note(self, name: str, now: bytes) -> None:
        """The latest program of each name is kept beside JAX's cache, if that is a local folder."""
        folder = jax.config.jax_compilation_cache_dir
        file = f"samebytes-latest-{sha256(name.encode()).hexdigest()[:32]}"
        path = os.path.join(folder, file) if folder and os.path.isdir(folder) else None
        if self._this_thread.seconds_saved is not None:
            self._journal.hit(name, self._this_thread.seconds_saved)
        else:
            with suppress(InputError):
                if path and name not in self._latest:
                    self._latest[name] = files.read_bytes(path)
            self._journal.miss(name, self._latest.get(name, b""), now)
        self._latest[name] = now
        with suppress(InputError):
            if path:
                files.write_bytes(path, now)


def _normal_form(text: str) -> str:
    """With locations, which JAX leaves out of its key. XLA has a scheduler of its own."""
    program = _READER.read(text)
    strip_debug_information(program.module)
    program.run("normalize{schedule=false}")
    join_call_sites(program.module)
    return program.text(generic=True)
