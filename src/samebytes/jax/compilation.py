"""The normal form in place of JAX's module, before both its cache key and XLA see it."""

import os
import threading
from typing import Any

import jax
from jax._src import compiler
from jaxlib.mlir import ir

from samebytes.jax import history
from samebytes.jax.constants import LargeConstants
from samebytes.jax.names import drop_result_names, join_call_sites
from samebytes.mlir.debug import strip_debug_information
from samebytes.passes.normalize import Normalize
from samebytes.plugins.journal import Journal, snapshot
from samebytes.plugins.patches import Patches
from samebytes.program import Reader

_READER = Reader(locations=True)  # It keeps the facts that it has loaded.


def install(journal: Journal, any_order: bool, remembers: bool) -> Patches:
    compile, read = compiler.compile_or_get_cached, compiler._cache_read
    if isinstance(compile, _Hook):
        compile, read = compile.stock
    hook = _Hook(compile, read, journal, any_order, remembers)
    patches = Patches(
        [(compiler, "compile_or_get_cached", hook), (compiler, "_cache_read", hook.read)]
    )
    jax.clear_caches()
    patches.on_disable(jax.clear_caches)
    return patches


class _Hook:
    def __init__(
        self, compile: Any, read: Any, journal: Journal, any_order: bool, remembers: bool
    ) -> None:
        self.stock: tuple[Any, Any] = compile, read
        self._compile = compile
        self._read = read
        self._journal = journal
        self._any_order = any_order
        self._remembers = remembers
        self._latest: dict[str, bytes] = {}
        self._this_thread = threading.local()

    def __call__(self, backend: Any, module: Any, *others: Any, **options: Any) -> Any:
        """The other arguments differ from one version of JAX to the next."""
        name = ir.StringAttr(module.operation.attributes["sym_name"]).value
        self._this_thread.seconds_saved = None
        try:
            constants = LargeConstants(module)
            normal = ir.Module.parse(_normal_form(constants.text, self._any_order), module.context)
            constants.put_back(normal)
            executable = self._compile(backend, normal, *others, **options)
        except Exception as error:
            failure = error
        else:
            self._note(backend, name, constants.text)
            return executable
        # Where XLA fails on JAX's own module too, the user gets that error.
        executable = self._compile(backend, module, *others, **options)
        self._journal.failure(name, failure)
        return executable

    def read(self, *arguments: Any, **options: Any) -> Any:
        """JAX's cache gives an executable and the seconds that it took, or two Nones."""
        found = self._read(*arguments, **options)
        self._this_thread.seconds_saved = found[1]
        return found

    def _note(self, backend: Any, name: str, text: str) -> None:
        settings = {
            "jax": jax.__version__,
            "platform": backend.platform,
            "XLA_FLAGS": os.getenv("XLA_FLAGS"),
        }
        now = snapshot(history.without_data(text) if self._remembers else text, settings)
        remembered = history.exchange(backend, name, now) if self._remembers else b""
        if self._this_thread.seconds_saved is not None:
            self._journal.hit(name, self._this_thread.seconds_saved)
        else:
            self._journal.miss(name, self._latest.get(name, remembered), now)
        self._latest[name] = now


def _normal_form(text: str, any_order: bool) -> str:
    """With locations, which JAX leaves out of its key. XLA has a scheduler of its own."""
    program = _READER.read(text)
    strip_debug_information(program.module)
    drop_result_names(program.module)
    program.run([Normalize(any_order, schedule=False)])
    join_call_sites(program.module)
    return program.text(generic=True)
