"""One kernel, from TTIR to its binary, by way of its normal form and two keys."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from triton import knobs
from triton.runtime.cache import triton_key

from samebytes.ir.core import Module
from samebytes.mlir import triton_modules
from samebytes.mlir.debug import forget_locations, strip_debug_information
from samebytes.mlir.writer import generic_text
from samebytes.passes.normalize import Normalize
from samebytes.plugins.journal import Journal, snapshot
from samebytes.program import Reader
from samebytes.triton import store
from samebytes.triton.muting import muted_if_failing
from samebytes.triton.store import Entry

CODE_KEY = "samebytes_code"  # In a kernel's metadata: equal for equal machine code.

_SNAPSHOT = "snapshot"  # Among the results of stages: the kernel as it came, to explain a miss.
_READER = Reader()  # It keeps the facts that it has loaded.

Metadata = dict[str, Any]


@dataclass(frozen=True)
class Options:
    """Those of `enable` that bear on the code."""

    any_order: bool
    line_info: bool
    barriers: bool


@dataclass(frozen=True)
class Settings:
    """`mark` stands for this plug-in and any earlier hook, in every key."""

    journal: Journal
    mark: str
    options: Options
    has_earlier_hook: bool
    has_later_hook: bool


class Compilation:
    """The stage "ttir" does all the work, and the later ones hand out its results. `stages` are
    Triton's own, as any earlier hook left them."""

    def __init__(
        self, backend: Any, stages: dict[str, Any], options: Any, settings: Settings
    ) -> None:
        self._backend = backend
        self._stages = stages
        self._options = options
        self._settings = settings
        self._later = list(stages)[list(stages).index("ttir") + 1 :]
        self._results: dict[str, Any] = {}

    def stage(self, name: str, module: Any, metadata: Metadata) -> Any:
        if name == "ttir":
            self._results = self._compile(module, metadata)
        return (
            self._results[name] if name in self._results else self._stages[name](module, metadata)
        )

    def _compile(self, module: Any, metadata: Metadata) -> dict[str, Any]:
        name, context, settings = module.get_entry_func_name(), module.context, self._settings
        is_watched = settings.has_later_hook or _is_inspected(metadata)
        shortcut = "" if is_watched else self._shortcut(module, metadata)
        known = _load(shortcut) if shortcut else None
        if known and (results := self._hit(name, known.notes["key"], metadata)):
            return results
        module = self._stages["ttir"](module, metadata)
        text = triton_modules.printed(module, generic=True, locations=True)
        try:
            kernel = _Kernel(name, text, context, settings)
            if is_watched:
                with muted_if_failing():
                    return {"ttir": self._normal_form(kernel, metadata)}
            key, trial = self._key(kernel.key, self._options, metadata), dict(metadata)
            results = self._hit(name, key, trial) or self._miss(kernel, key, trial)
            if shortcut and not kernel.keeps_lines:
                store.save(shortcut, Entry({"key": key}))
            metadata.update(trial)
            return results
        except Exception as error:
            failure = error
        # Where Triton fails by itself too, the user gets its own error, with their own lines.
        module = triton_modules.parse(text.encode(), context)
        results = {"ttir": module if is_watched else str(module)}
        self._run([] if is_watched else self._later, module, metadata, results)
        settings.journal.failure(name, failure)
        return results

    def _normal_form(self, kernel: "_Kernel", metadata: Metadata) -> Any:
        if self._settings.options.barriers:
            from samebytes.triton.mending import add_barriers

            def to_ttgir(module: Any) -> Any:
                return self._stages["ttgir"](module, dict(metadata))

            return kernel.module(partial(add_barriers, to_ttgir))
        return kernel.module(lambda _: None)

    def _shortcut(self, module: Any, metadata: Metadata) -> str:
        """A key for what the front end made, which comments, moves and local names leave alone."""
        if self._settings.options.line_info or self._settings.has_earlier_hook:
            return ""
        return self._key(["source", module.str_nodebug()], self._options, metadata)

    def _hit(self, name: str, key: str, metadata: Metadata) -> dict[str, Any]:
        """The key of the normal form leads to the TTGIR, whose key has the rest."""
        front = _load(key)
        back = _load(front.notes["next"]) if front else None
        if front is None or back is None:
            return {}
        _exchange_latest(name, key)
        self._settings.journal.hit(name, front.notes["seconds"] + back.notes["seconds"])
        return _combined(front, back, metadata)

    def _miss(self, kernel: "_Kernel", key: str, metadata: Metadata) -> dict[str, Any]:
        now = snapshot(kernel.text, _settings_in(metadata) | {"lines": kernel.lines})
        cut = self._later.index("ttgir") + 1
        with muted_if_failing():
            module = self._normal_form(kernel, metadata)
            results = {"ttir": str(module), _SNAPSHOT: now}
            front, module = self._entry(self._later[:cut], module, metadata, results)
            metadata.update(front.notes["metadata"])
            front.notes["next"] = self._ttgir_key(front.results["ttgir"], metadata)
            back = _load(front.notes["next"])
            seconds_saved = back.notes["seconds"] if back else 0.0
            if back is None:
                back, _ = self._entry(self._later[cut:], module, metadata, {})
                self._save(front.notes["next"], back)
        earlier = store.load(latest) if (latest := _exchange_latest(kernel.name, key)) else None
        self._save(key, front)
        before = earlier.results[_SNAPSHOT] if earlier else b""
        self._settings.journal.miss(kernel.name, before, now, seconds_saved)
        return _combined(front, back, metadata)

    def _save(self, key: str, entry: Entry) -> None:
        """Where Triton stores only binaries, it has no use for what other stages hand it."""
        if knobs.compilation.store_binary_only:
            binary = self._backend.binary_ext
            kept = {name: each if name == binary else b"" for name, each in entry.results.items()}
            entry = Entry(entry.notes, kept)
        store.save(key, entry)

    def _entry(
        self, names: list[str], module: Any, metadata: Metadata, results: dict[str, Any]
    ) -> tuple[Entry, Any]:
        """What these stages make and change, and the module that the last one leaves."""
        after, start = dict(metadata), time.perf_counter()
        module = self._run(names, module, after, results)
        changes = {k: v for k, v in after.items() if k not in metadata or metadata[k] != v}
        return Entry({"metadata": changes, "seconds": time.perf_counter() - start}, results), module

    def _run(
        self, names: list[str], module: Any, metadata: Metadata, results: dict[str, Any]
    ) -> Any:
        for name in names:
            module = self._stages[name](module, metadata)
            results[name] = module if isinstance(module, bytes) else str(module)
        return module

    def _key(self, program: object, options: Any, metadata: Metadata) -> str:
        """`metadata` has the target and the environment."""
        compiler = triton_key(), self._backend.hash(), self._settings.mark
        kept = knobs.compilation.store_binary_only
        return store.key_of(program, compiler, options.hash(), _settings_in(metadata), kept)

    def _ttgir_key(self, ttgir: object, metadata: Metadata) -> str:
        """Triton is done with `num_stages` by then. Another hook may not be."""
        if self._settings.has_earlier_hook:
            return self._key(ttgir, self._options, metadata)
        return self._key(ttgir, replace(self._options, num_stages=1), metadata | {"num_stages": 1})


class _Kernel:
    """`text` is its TTIR in generic form. `lines` stands for its lines, if it keeps them."""

    def __init__(self, name: str, text: str, context: Any, settings: Settings) -> None:
        self.name = name
        self.text = text
        self._context = context
        self._any_order = settings.options.any_order
        self._program = _READER.read(text)
        module = self._program.module
        strip_debug_information(module)
        self._program.run([Normalize(self._any_order, schedule=False)])
        self.key, self.lines = store.key_of(generic_text(module, locations=False)), "none"
        self.keeps_lines = (
            settings.options.line_info or '"tt.assert"' in text
        )  # It prints its line.
        if self.keeps_lines:
            self.lines = store.key_of(generic_text(module, locations=True))[:32]
            self.key += self.lines

    def module(self, change: Callable[[Module], None]) -> Any:
        """Its normal form, after that `change`."""
        if self._any_order:
            self._program.run("normalize", any_order=True)
        change(self._program.module)
        if not self.keeps_lines:
            forget_locations(self._program.module)
        text = generic_text(self._program.module, locations=True)
        return triton_modules.parse(text.encode(), self._context)


def _combined(front: Entry, back: Entry, metadata: Metadata) -> dict[str, Any]:
    metadata.update(front.notes["metadata"] | back.notes["metadata"])
    metadata[CODE_KEY] = front.notes["next"]
    return front.results | back.results


def _exchange_latest(name: str, key: str) -> str:
    """Note that the latest kernel of this name has `key`. Return the key of the one before it."""
    place = store.key_of("the latest kernel called", name)
    earlier: str = entry.notes["key"] if (entry := store.load(place)) else ""
    if earlier != key:
        store.save(place, Entry({"key": key}))
    return earlier


def _load(key: str) -> Entry | None:
    return None if knobs.compilation.always_compile else store.load(key)


def _settings_in(metadata: Metadata) -> Metadata:
    """Its hash is that of the source."""
    return {key: value for key, value in metadata.items() if key != "hash"}


def _is_inspected(metadata: Metadata) -> bool:
    """Whether Triton is to read or replace a module between two stages."""
    compilation = knobs.compilation
    if compilation.dump_ir and compilation.store_binary_only:
        return True
    return bool(compilation.override or compilation.use_ir_loc or metadata.get("ir_override"))
