"""Triton's stages from the normal form on, each of which runs once for each input.

Only the last, the assembler, sees the kernel's name.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from triton import knobs

from samebytes.triton import outputs, store
from samebytes.triton.outputs import STAND_IN, Destination, Metadata, Output

CODE_KEY = "samebytes_code"  # In a kernel's metadata: equal for equal machine code.

Stage = Callable[[Any, Metadata], Any]


class Pipeline:
    """`stages` follow "ttir". `context` stands for all that those after "ttgir" depend on, but for
    their input."""

    def __init__(self, stages: dict[str, Stage], context: str, destination: Destination) -> None:
        self.seconds_saved = 0.0
        self._stages: dict[str, Stage] = {"ttir": lambda module, _: module, **stages}
        *self._before_assembler, self._assembler = self._stages
        self._context = context
        self._destination = destination

    def recall(self, key: str, first: str = "ttir") -> dict[str, Output]:
        """The texts of the stage `first` and of those after it, or none."""
        texts = {}
        for stage in self._before_assembler[self._before_assembler.index(first) :]:
            if (output := outputs.load(key)) is None:
                return {}
            texts[stage], key = output, output.next_key
        if knobs.compilation.store_binary_only and outputs.load(self._binary_key(key)) is None:
            return {}
        self.seconds_saved += sum(each.seconds for each in texts.values())
        return texts

    def run(self, key: str, module: Any, metadata: Metadata) -> dict[str, Output]:
        """The texts for the normal form `module`, whose key that is."""
        texts: dict[str, Output] = {}
        changes: Metadata = {}
        for stage in self._before_assembler:
            if texts and (rest := self.recall(key, stage)):
                return texts | rest
            module, output = self._run_one(stage, module, metadata | changes)
            changes |= output.changes
            context = key if stage == "ttir" else self._context
            next_key = store.key_of(stage, outputs.digest_of(output.data), changes, context)
            texts[stage] = replace(output, next_key=next_key)
            outputs.save(key, stage, texts[stage], self._destination)
            key = next_key
        return texts

    def finish(self, texts: dict[str, Output], metadata: Metadata) -> dict[str, Any]:
        """The result of each stage, under the kernel's name. It completes `metadata`."""
        results: dict[str, Any] = {stage: self._named(each.data) for stage, each in texts.items()}
        changes = {k: self._named(v) for each in texts.values() for k, v in each.changes.items()}
        last = self._before_assembler[-1]
        key = self._binary_key(texts[last].next_key)
        if binary := outputs.load(key):
            self.seconds_saved += binary.seconds
        else:
            _, binary = self._run_one(self._assembler, results[last], metadata | changes)
            outputs.save(key, self._assembler, binary, self._destination)
        metadata |= changes | binary.changes | {CODE_KEY: texts[last].next_key}
        return results | {self._assembler: binary.data}

    def _run_one(self, stage: str, module: Any, before: Metadata) -> tuple[Any, Output]:
        after, start = dict(before), time.perf_counter()
        module = self._stages[stage](module, after)
        data = module if isinstance(module, bytes) else str(module)
        changes = {k: v for k, v in after.items() if k not in before or before[k] != v}
        return module, Output(data, changes, time.perf_counter() - start)

    def _binary_key(self, code_key: str) -> str:
        return store.key_of(code_key, self._destination.name)

    def _named(self, value: Any) -> Any:
        return value.replace(STAND_IN, self._destination.name) if isinstance(value, str) else value
