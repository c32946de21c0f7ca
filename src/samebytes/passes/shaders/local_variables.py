"""Which of a shader's local variables can be values, and making them so."""

from samebytes.hints import Final, final
from samebytes.ir import syntax, walk
from samebytes.ir.attributes import number_in
from samebytes.ir.building import new_op, retype
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.signature import Signatures
from samebytes.passes.shaders.promotion import Promotion, counters_of_continued_loops
from samebytes.spirv.debug import fold_copies
from samebytes.spirv.dialect import (
    ACCESS_CHAINS,
    items_of,
    type_parts,
    with_literals,
)
from samebytes.spirv.shader import Shader, constant_in

_MOST_SCALARS: Final = 64  # A driver copies a whole value for each element that is set.
_DEEPEST_TYPE: Final = 8
_LOCAL: Final = '{literals = ["Function"]}'
_HARMLESS: Final = ("", "{RelaxedPrecision}")


@final
class _Accesses:
    """Of one pointer that does not escape. `paths` has each pointer into it, with its indices, or
    with None if one is no constant within bounds."""

    def __init__(self, pointer: Value, type: str) -> None:
        self.pointer = pointer
        self.type = type
        self.paths: dict[Value, list[int] | None] = {pointer: []}
        self.loads: list[Operation] = []
        self.stores: list[Operation] = []
        self.escapes = False

    def is_static(self) -> bool:
        return all(path is not None for path in self.paths.values())


@final
class ShaderVariables:
    """Of a shader whose functions are spelled as MLIR's. It counts those that it has `promoted`. If
    it `keeps_counters`, it leaves those that a driver would miss."""

    def __init__(
        self, shader: Operation, signatures: Signatures, keeps_counters: bool = True
    ) -> None:
        self.promoted = 0
        self._keeps_counters = keeps_counters
        self._shader = Shader(shader, signatures)
        self._signatures = signatures
        results = [value for op in self._shader.block.operations for value in op.results]
        self._globals = {value: index for index, value in enumerate(results)}
        undefined = [op for op in self._shader.all("spv.Undef") if not op.signature.attributes]
        # Without addresses, a pointer to a local variable is valid, and is only ever passed down.
        models = [items_of(op.signature)[0] for op in self._shader.all("spv.MemoryModel")]
        self._has_addresses = '"Physical32"' in models or '"Physical64"' in models
        self._undefined = {op.results[0].type: op.results[0] for op in undefined}

    def unit_of(self, function: Operation) -> walk.Unit:
        used: dict[Value, None] = {}
        for op in walk.all_ops(function):
            for value in op.operands:
                if value in self._globals:
                    used[value] = None
        return walk.Unit(function, self.in_order(tuple(used)))

    def in_order(self, values: tuple[Value, ...]) -> list[Value]:
        """Those of `values` that the module declares, in its order."""
        places = {self._globals[each]: each for each in values if each in self._globals}
        return [places[place] for place in sorted(places)]

    def promote(self, function: Operation) -> None:
        """A value that was in a variable may be a constant index into another, so this repeats."""
        fold_copies(function)
        while len(function.regions[0].blocks) == 1 and self._promote_some(function):
            pass

    def pass_by_value(
        self, function: Operation, calls: list[Operation]
    ) -> dict[Operation, list[Operation]]:
        """Change each parameter that points to a local variable, is only read, and has no alias.
        Return the loads that must come before each call."""
        entry, loads = function.regions[0].blocks[0], dict[Operation, list[Operation]]()
        if (
            self._has_addresses
            or len(function.regions[0].blocks) > 1
            or any(_may_alias(call) for call in calls)
        ):
            return loads
        pointers = [each for each in entry.arguments if self._pointee(each)]
        read = [each for each in self._accesses(function, pointers) if not each.stores]
        for each in [each for each in read if each.is_static() and self._is_small(each.type)]:
            index = entry.arguments.index(each.pointer)
            parameter = entry.arguments[index] = Value(each.type)
            variable = self._op("spv.Variable", _LOCAL, [], each.pointer.type)
            variable.results[0], each.pointer.definer = each.pointer, variable
            parameter.location, each.pointer.location = each.pointer.location, ""
            entry.operations[:0] = [variable, self._op("spv.Store", "", [each.pointer, parameter])]
            for call in calls:
                load = self._op("spv.Load", "", [call.operands[index]], each.type)
                loads.setdefault(call, []).append(load)
                call.operands[index] = load.results[0]
                retype(call, self._signatures)
        results = syntax.function_results(function.signature.attribute("function_type") or "")
        type = syntax.function_type([each.type for each in entry.arguments], results)
        function.signature = self._signatures.with_attribute(
            function.signature, "function_type", type
        )
        return loads

    def _promote_some(self, function: Operation) -> bool:
        variables = [op for op in walk.ops_of(function) if op.signature.name == "spv.Variable"]
        pointers = [op.results[0] for op in variables if op.signature.attributes in _HARMLESS]
        found = self._accesses(function, [each for each in pointers if self._pointee(each)])
        unread = [each for each in found if not each.loads]
        chosen = [e for e in found if e.loads and e.is_static() and self._is_small(e.type)]
        if chosen and self._keeps_counters:
            counters = counters_of_continued_loops(function)
            chosen = [each for each in chosen if each.pointer not in counters]
        rewritten = {op: list[Operation]() for each in unread for op in each.stores}
        for each in chosen:
            rewritten.update(self._whole_accesses(each))
        gone = {pointer for each in unread + chosen for pointer in each.paths}
        gone.difference_update([each.pointer for each in chosen])
        for block in walk.all_blocks(function) if gone or rewritten else []:
            _rewrite(block, gone, rewritten)
        contents = {each.pointer: self._first_contents(each) for each in chosen}
        if not chosen or not (promotion := Promotion(function, contents)).is_affordable():
            return False
        promotion.apply(self._signatures)
        entry = function.regions[0].blocks[0]
        entry.operations = [
            op for op in entry.operations if not (op.results and op.results[0] in contents)
        ]
        self.promoted += len(chosen)
        return len(unread) + len(chosen) < len(found)

    def _accesses(self, function: Operation, pointers: list[Value]) -> list[_Accesses]:
        found = {each: _Accesses(each, self._pointee(each)) for each in pointers}
        owners = dict(found)
        for op in walk.all_ops(function) if pointers else []:
            for index, operand in enumerate(op.operands):
                if (accesses := owners.get(operand)) is not None:
                    self._note(op, index, accesses, owners)
        return [each for each in found.values() if not each.escapes]

    def _note(
        self, op: Operation, index: int, accesses: _Accesses, owners: dict[Value, _Accesses]
    ) -> None:
        name = op.signature.name
        if index or op.signature.properties:
            accesses.escapes = True
        elif name == "spv.Load":
            accesses.loads.append(op)
        elif name == "spv.Store":
            accesses.stores.append(op)
        elif name in ACCESS_CHAINS and op.signature.attributes in _HARMLESS:
            owners[op.results[0]] = accesses
            start, steps = accesses.paths[op.operands[0]], self._indices(op)
            accesses.paths[op.results[0]] = (
                None if start is None or steps is None else start + steps
            )
        else:
            accesses.escapes = True

    def _indices(self, chain: Operation) -> list[int] | None:
        type, indices = self._pointee(chain.operands[0]), list[int]()
        for operand in chain.operands[1:]:
            members, index = self._members(type), constant_in(operand)
            if index is None or not 0 <= index < len(members):
                return None
            type = members[index]
            indices.append(index)
        return indices

    def _whole_accesses(self, accesses: _Accesses) -> dict[Operation, list[Operation]]:
        """What replaces each access that is decorated, or is of a part."""
        rewritten: dict[Operation, list[Operation]] = {}
        for op in accesses.loads + accesses.stores:
            path, old = accesses.paths[op.operands[0]], op.signature
            if not path and not old.attributes:
                op.operands[0] = accesses.pointer
                continue
            literals = with_literals([str(each) for each in path or []])
            whole = self._op("spv.Load", "", [accesses.pointer], accesses.type)
            if op.results:
                name = "spv.CompositeExtract" if path else "spv.CopyObject"
                types, op.operands = (accesses.type,), list(whole.results)
                op.signature = self._signatures.get(
                    name, literals, old.attributes, types, old.result_types
                )
                rewritten[op] = [whole, op]
            else:
                parts = [op.operands[1], *whole.results]
                changed = self._op("spv.CompositeInsert", literals, parts, accesses.type)
                changed.location = op.location
                store = self._op("spv.Store", "", [accesses.pointer, *changed.results])
                rewritten[op] = [whole, changed, store]
        return rewritten

    def _first_contents(self, accesses: _Accesses) -> Value:
        variable, type = accesses.pointer.definer, accesses.type
        if variable is not None and variable.operands:
            return variable.operands[0]
        if type not in self._undefined:
            self._shader.block.operations.insert(0, op := self._op("spv.Undef", "", [], type))
            self._undefined[type] = op.results[0]
            self._globals[op.results[0]] = len(self._globals)
        return self._undefined[type]

    def _pointee(self, pointer: Value) -> str:
        """Of a pointer to a local variable, and otherwise ""."""
        parts = type_parts(self._shader.spelled_out(pointer.type))
        return parts[2] if len(parts) == 3 and parts[:2] == ["Pointer", "Function"] else ""

    def _members(self, type: str) -> list[str]:
        """Empty unless it is a composite of a known and small length."""
        name, *parts = type_parts(self._shader.spelled_out(type))
        if name == "Struct":
            return [each for each in parts if not each.startswith("{")]
        length = (
            number_in(parts[1].partition(" ")[0]) if name in ("Vector", "Matrix", "Array") else None
        )
        return parts[:1] * length if length is not None and length <= _MOST_SCALARS else []

    def _is_small(self, type: str) -> bool:
        return self._scalars(type, 0) <= _MOST_SCALARS

    def _scalars(self, type: str, depth: int) -> int:
        """Too many if it has anything but numbers, such as a pointer or an image."""
        if type_parts(type)[0] in ("Bool", "Int", "Float"):
            return 1
        count, members = 0, self._members(type) if depth < _DEEPEST_TYPE else []
        for member in members:
            if count <= _MOST_SCALARS:
                count += self._scalars(member, depth + 1)
        return count if members else _MOST_SCALARS + 1

    def _op(self, name: str, properties: str, operands: list[Value], type: str = "") -> Operation:
        return new_op(self._signatures, name, properties, operands, [type] if type else [])


def _rewrite(block: Block, gone: set[Value], rewritten: dict[Operation, list[Operation]]) -> None:
    ops, block.operations = block.operations, []
    for op in ops:
        if op in rewritten:
            block.operations += rewritten[op]
        elif not (op.results and op.results[0] in gone):
            block.operations.append(op)


def _may_alias(call: Operation) -> bool:
    """Whether two of the pointers that it passes may lead to one variable."""
    pointers = [each for each in call.operands if each.type.startswith("!spv.Pointer<")]
    is_variable = all(
        each.definer and each.definer.signature.name == "spv.Variable" for each in pointers
    )
    return len(pointers) > 1 and not (is_variable and len(set(pointers)) == len(pointers))
