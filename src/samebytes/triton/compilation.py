"""One kernel, from TTIR to its binary, by way of its normal form."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from triton import knobs
from triton.runtime.cache import triton_key

from samebytes.ir import walk
from samebytes.ir.core import Module
from samebytes.ir.symbols import symbol_name
from samebytes.mlir import triton_modules
from samebytes.mlir.debug import forget_locations, strip_debug_information
from samebytes.mlir.writer import generic_text
from samebytes.passes.normalize import Normalize
from samebytes.plugins.journal import LINES, Journal
from samebytes.program import Reader
from samebytes.triton import history, store
from samebytes.triton.divisibility import drop_idle_hints
from samebytes.triton.muting import muted_if_failing
from samebytes.triton.outputs import STAND_IN, Destination, Metadata
from samebytes.triton.pipeline import CODE_KEY, Pipeline

_READER = Reader()  # It keeps the facts that it has loaded.
# Every stage spells it alike. AMD's assembly holds YAML, in which the others need quotes.
_PLAIN_NAME = re.compile(
    r"(?!(?:y|n|yes|no|on|off|true|false|null|nan|inf|infinity)$)[a-z_]\w*",
    re.ASCII | re.IGNORECASE,
)
_LONGEST_STEM = 150  # Of a file's name in Triton's cache.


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


@dataclass(frozen=True)
class Origin:
    """The function of Python that a module was made from, which no stage is told."""

    name: str
    arguments: dict[str, str] = field(default_factory=dict)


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
        self._later = {
            name: stages[name] for name in list(stages)[list(stages).index("ttir") + 1 :]
        }
        self._results: dict[str, Any] = {}
        self._name = ""
        self._origin = Origin("")

    def stage(self, name: str, module: Any, metadata: Metadata) -> Any:
        if name == "ttir":
            self._name = module.get_entry_func_name()
            self._origin = getattr(module, "samebytes_origin", Origin(self._name))
            self._results = self._compile(module, metadata)
        return (
            self._results[name] if name in self._results else self._stages[name](module, metadata)
        )

    def _compile(self, module: Any, metadata: Metadata) -> dict[str, Any]:
        context, settings = module.context, self._settings
        is_watched = settings.has_later_hook or _is_inspected(metadata)
        is_private = not is_watched and self._is_private(metadata)
        shortcut = "" if is_watched else self._shortcut(module, metadata, is_private)
        known = store.load(shortcut) if shortcut else None
        with suppress(Exception):  # If the assembler fails, it does so again below.
            if known and (results := self._hit(known, metadata)):
                return results
        module = self._stages["ttir"](module, metadata)
        text = triton_modules.printed(module, generic=True, locations=True)
        try:
            threads = self._options.num_warps * self._options.warp_size
            kernel = _Kernel(self._name, text, context, settings.options, is_private, threads)
            if is_watched:
                with muted_if_failing():
                    return {"ttir": self._normal_form(kernel, metadata)}
            key = self._key(kernel.key, self._options, metadata)
            results = self._hit(key, metadata, kernel.lines) or self._miss(kernel, key, metadata)
            if shortcut and not kernel.keeps_lines:
                store.save(shortcut, key)
            return results
        except Exception as error:
            failure = error
        # Where Triton fails by itself too, the user gets its own error, with their own lines.
        module = triton_modules.parse(text.encode(), context)
        results = {"ttir": module if is_watched else str(module)}
        for name, stage in {} if is_watched else self._later.items():
            module = stage(module, metadata)
            results[name] = module if isinstance(module, bytes) else str(module)
        settings.journal.failure(self._name, failure)
        return results

    def _is_private(self, metadata: Metadata) -> bool:
        """Whether nobody but Triton's own stages looks at the kernel on its way."""
        settings, amd = self._settings, knobs.amd
        is_dumped = knobs.nvidia.dump_nvptx or amd.dump_amdgcn or amd.dump_mir or amd.swap_mir
        return not (
            settings.options.line_info
            or settings.options.barriers
            or settings.has_earlier_hook
            or metadata.get("instrumentation_mode")
            or is_dumped
            or any(key.endswith("_ENABLE_DUMP") for key in metadata)
        )

    def _normal_form(self, kernel: "_Kernel", metadata: Metadata) -> Any:
        if self._settings.options.barriers:
            from samebytes.triton.mending import add_barriers

            def to_ttgir(module: Any) -> Any:
                return self._stages["ttgir"](module, dict(metadata))

            return kernel.module(partial(add_barriers, to_ttgir))
        return kernel.module(lambda _: None)

    def _shortcut(self, module: Any, metadata: Metadata, is_private: bool) -> str:
        """A key for what the front end made, which comments, moves and local names leave alone."""
        if self._settings.options.line_info or self._settings.has_earlier_hook:
            return ""
        text = module.str_nodebug()
        if is_private and _can_stand_in(self._name, text):
            text = text.replace(f"@{self._name}(", f"@{STAND_IN}(", 1)
        return self._key(["source", text], self._options, metadata)

    def _hit(self, key: str, metadata: Metadata, lines: str = "") -> dict[str, Any]:
        pipeline, settings = self._pipeline(metadata), _settings_of(metadata, lines)
        if not (texts := pipeline.recall(key)):
            return {}
        results = pipeline.finish(texts, metadata)
        record = history.Record(key, metadata[CODE_KEY], settings, self._origin.arguments)
        history.exchange(self._name, record)
        self._settings.journal.hit(self._name, pipeline.seconds_saved)
        return results

    def _miss(self, kernel: "_Kernel", key: str, metadata: Metadata) -> dict[str, Any]:
        name, pipeline = self._name, self._pipeline(metadata)
        settings = _settings_of(metadata, kernel.lines)
        with muted_if_failing():
            texts = pipeline.run(key, self._normal_form(kernel, metadata), metadata)
            results = pipeline.finish(texts, metadata)
        now = history.Record(key, metadata[CODE_KEY], settings, self._origin.arguments)
        earlier = history.exchange(name, now)
        snapshots = history.snapshot_of(name, earlier, now), now.snapshot(name, kernel.text)
        history.keep_text(key, kernel.text)
        advice = history.advice(earlier, now)
        self._settings.journal.miss(name, *snapshots, pipeline.seconds_saved, advice)
        return results

    def _pipeline(self, metadata: Metadata) -> Pipeline:
        """After TTGIR, Triton is done with `num_stages`. Another hook may not be."""
        destination = Destination(metadata["hash"], self._origin.name[:_LONGEST_STEM], self._name)
        if self._settings.has_earlier_hook:
            context = self._key("", self._options, metadata)
        else:
            options = replace(self._options, num_stages=1)
            context = self._key("", options, metadata | {"num_stages": 1})
        return Pipeline(self._later, context, destination)

    def _key(self, program: object, options: Any, metadata: Metadata) -> str:
        """`metadata` has the target and the environment."""
        compiler = triton_key(), self._backend.hash(), self._settings.mark
        kept = knobs.compilation.store_binary_only
        return store.key_of(program, compiler, options.hash(), _spelled(metadata), kept)


class _Kernel:
    """`text` is its TTIR in generic form. `lines` stands for its lines, if it keeps them. If it
    `is_private`, it loses what its machine code does not depend on."""

    def __init__(
        self, name: str, text: str, context: Any, options: Options, is_private: bool, threads: int
    ) -> None:
        if STAND_IN in text:
            raise ValueError(f"the name {STAND_IN} is taken")
        self.keeps_lines = options.line_info or '"tt.assert"' in text  # It prints line and name.
        if is_private and not self.keeps_lines and _can_stand_in(name, text):
            text, name = text.replace(f'sym_name = "{name}"', f'sym_name = "{STAND_IN}"'), STAND_IN
        self.text = text
        self._context = context
        self._any_order = options.any_order
        self._program = _READER.read(text)
        module = self._program.module
        strip_debug_information(module)
        if is_private:
            (function,) = [op for op in walk.ops_of(module.root) if symbol_name(op) == name]
            drop_idle_hints(module, function, threads)
        self._program.run([Normalize(self._any_order, schedule=False)])
        self.key, self.lines = store.key_of(generic_text(module, locations=False)), ""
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


def _can_stand_in(name: str, text: str) -> bool:
    """The assembler needs its input again, for each new name."""
    is_plain = _PLAIN_NAME.fullmatch(name) and STAND_IN not in text
    return bool(is_plain) and not knobs.compilation.store_binary_only


def _spelled(metadata: Metadata) -> dict[str, str]:
    """Its hash is that of the source."""
    return {key: str(value) for key, value in metadata.items() if key != "hash"}


def _settings_of(metadata: Metadata, lines: str) -> dict[str, str]:
    """What `why` compares, besides the arguments and the program."""
    return _spelled(metadata) | ({LINES: lines} if lines else {})


def _is_inspected(metadata: Metadata) -> bool:
    """Whether Triton is to read or replace a module between two stages."""
    compilation = knobs.compilation
    if compilation.dump_ir and compilation.store_binary_only:
        return True
    return bool(compilation.override or compilation.use_ir_loc or metadata.get("ir_override"))
