"""Running AMD's LLVM IR on the CPU, to judge races from the compiled code and with no layout."""

import ctypes
import re
import subprocess
import tempfile
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

TENSORS = {"a": 1 << 40 | 1 << 39, "b": 2 << 40 | 1 << 39, "ids": 3 << 40 | 1 << 39}
READ, WRITE, ATOMIC = range(3)
LANES = 64

_WINDOW, _ROOM = 1 << 18, 1 << 21
_FIELDS = ("address", "thread", "kind", "value", "barriers", "exchanges", "number")
_ENTRY = np.dtype([(name, np.int64) for name in _FIELDS])
_TYPE = r"(?:<\d+ x \w+>|\w+)"
_GLOBAL = r"ptr addrspace\(1\) (%[\w.]+)"
_numbers = count()

_DECLARATIONS = """
declare i32 @thread_number()
declare i32 @program_number()
declare void @barrier()
declare i32 @from_lane(i32, i32)
declare i32 @from_byte(i32, i32)
declare i32 @swizzled(i32, i32)
declare i32 @from_neighbour(i32, i32, i32, i32, i32, i32)
declare void @read_global(ptr, i32, ptr)
declare void @write_global(ptr, i32, ptr)
declare float @add_global(ptr, float)
"""
_SIZE = "i32 ptrtoint (ptr getelementptr ({T}, ptr null, i32 1) to i32)"
_LOAD = (
    f"%t = alloca {{T}}; call void @read_global(ptr %p, {_SIZE}, ptr %t); %r = load {{T}}, ptr %t"
)
_STORE = (
    f"%t = alloca {{T}}; store {{T}} %a0, ptr %t; call void @write_global(ptr %p, {_SIZE}, ptr %t)"
)
_ADD = "%r = call float @add_global(ptr %p, float %a0)"
_IN_BUFFER = (
    "%o = add i32 %a{1}, %a{2}; %q = getelementptr i8, ptr %a{0}, i32 %o; "
    "%is = icmp sge i32 %a{1}, 0; %p = select i1 %is, ptr %q, ptr null; "
)
_AS_WORD = "%w = bitcast {T} %a0 to i32; "
_FROM_WORD = "; %r = bitcast i32 %g to {T}"

# What each instruction of the GPU does. {T} is the type of its result, or else of its value.
_BODIES = {
    "workitem.id.x": "%r = call i32 @thread_number()",
    "workgroup.id.x": "%r = call i32 @program_number()",
    "s.barrier": "call void @barrier()",
    "wave.barrier": "call i32 @from_lane(i32 0, i32 0)",
    "s.waitcnt": "",
    "sched": "",
    "readfirstlane": "%r = freeze {T} %a0",  # Triton asks it only of what all lanes agree on.
    "readlane": _AS_WORD + "%g = call i32 @from_lane(i32 %w, i32 %a1)" + _FROM_WORD,
    "ds.bpermute": "%r = call i32 @from_byte(i32 %a0, i32 %a1)",
    "ds.swizzle": "%r = call i32 @swizzled(i32 %a0, i32 %a1)",
    "update.dpp": _AS_WORD
    + "%v = bitcast {T} %a1 to i32; %z = zext i1 %a5 to i32; "
    + "%g = call i32 @from_neighbour(i32 %w, i32 %v, i32 %a2, i32 %a3, i32 %a4, i32 %z)"
    + _FROM_WORD,
    "make.buffer.rsrc": "%r = freeze ptr %a0",
    "raw.ptr.buffer.load": _IN_BUFFER.format(0, 1, 2) + _LOAD,
    "raw.ptr.buffer.store": _IN_BUFFER.format(1, 2, 3) + _STORE,
    "raw.ptr.buffer.atomic.fadd.f32": _IN_BUFFER.format(1, 2, 3) + _ADD,
    "load": "%p = freeze ptr %a0; " + _LOAD,
    "store": "%p = freeze ptr %a1; " + _STORE,
    "add.float": "%p = freeze ptr %a1; " + _ADD,
}


class UnknownInstructionError(Exception):
    pass


def retargeted(text):
    """Each instruction of the GPU, and each access to global memory, becomes a call."""
    text = re.sub(
        r"(?m)^(?:target|attributes|!|;| +fence| +#dbg).*|,? ![\w.]+ !\d+| #\d+", "", text
    )
    text = re.sub(r"\b(?:amdgpu_kernel|inreg|immarg|tail|readnone|readonly|writeonly) ", "", text)
    for pattern, call in [
        (rf"load ({_TYPE}), {_GLOBAL}.*", r'call \1 @"gpu.load.\1"(ptr \2)'),
        (rf"store ({_TYPE}) (.*), {_GLOBAL}.*", r'call void @"gpu.store.\1"(\1 \2, ptr \3)'),
        (rf"atomicrmw fadd {_GLOBAL}, (float \S+).*", r'call float @"gpu.add.float"(\2, ptr \1)'),
        (r"(?m)^declare.*@llvm\.amdgcn.*", ""),
        (r"@llvm\.amdgcn\.([\w.]+)", r'@"gpu.\1"'),
    ]:
        text = re.sub(pattern, call, text)
    if unknown := re.search(
        r"(?:(?:load|store|atomicrmw|cmpxchg) .*addrspace\(1\) %|asm ).*", text
    ):
        raise UnknownInstructionError(unknown[0])
    text = re.sub(r" addrspace\(\d\)", "", text)
    calls = re.findall(rf'({_TYPE}) @"gpu\.([^"]+)"\((.*)\)', text)
    functions = {name: _function(name, result, arguments) for result, name, arguments in calls}
    pointers = [f"ptr inttoptr (i64 {each} to ptr)" for each in TENSORS.values()]
    arguments = ", ".join([*pointers, "i32 %n, i32 %stride, ptr null, ptr null"])
    main = f"define void @enter(i32 %n, i32 %stride) {{ call void @kernel({arguments}) ret void }}"
    return "\n".join([text, _DECLARATIONS, *functions.values(), main])


def _function(name, result, arguments):
    body = next((e for start, e in _BODIES.items() if f"{name}.".startswith(f"{start}.")), None)
    if body is None:
        raise UnknownInstructionError(name)
    parts = re.sub(r"(?<!^)(?<!, )<[^<>]*>|\([^()]*\)", "", arguments).split(", ")
    types = [re.match(_TYPE, each)[0] for each in parts if each]
    body = body.replace("{T}", types[0] if types and result == "void" else result)
    parameters = ", ".join(f"{each} %a{number}" for number, each in enumerate(types))
    lines = [*body.split("; "), "ret void" if result == "void" else f"ret {result} %r"]
    return "\n".join([f'define internal {result} @"gpu.{name}"({parameters}) {{', *lines, "}"])


@cache
def _folder():
    return tempfile.TemporaryDirectory()


def _library(source, *command):
    path = Path(_folder().name, f"{next(_numbers)}.so")
    subprocess.run(
        [*command, "-w", "-shared", "-fPIC", "-o", path, "-"], input=source.encode(), check=True
    )
    library = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL if "c++" in command else ctypes.RTLD_LOCAL)
    path.unlink()
    return library


@cache
def _threads():
    return _library(Path(__file__).with_name("threads.cpp").read_text(), "g++", "-O2", "-x", "c++")


@cache
def _first_memory():
    """Small whole numbers, so that sums are exact in any order. `ids` has integers."""
    memory = np.random.default_rng(0).integers(1, 200, (4, _WINDOW // 4)).astype(np.float32)
    memory[3].view(np.int32)[:] = memory[3] % 4
    return memory


class _Run(ctypes.Structure):
    _fields_ = [
        ("kernel", ctypes.c_void_p),
        *[(name, ctypes.c_int32) for name in ("n", "stride", "program", "threads")],
        *[
            (name, ctypes.c_int64)
            for name in "memory window poisoned count log room logged".split()
        ],
    ]


class Block:
    def __init__(self, kernel):
        self._threads = _threads()
        self._size = kernel.metadata.num_warps * LANES
        self._library = _library(retargeted(kernel.asm["llir"]), "clang-22", "-xir")

    def log(self, arguments, poisoned=()):
        """Of each two bytes that a thread touches. `arguments` are as a witness names them."""
        return self._run(arguments, poisoned)[0]

    def result(self, arguments):
        """All tensors, as the block leaves them."""
        return self._run(arguments, ())[1].view(np.int32)

    def _run(self, arguments, poisoned):
        memory, log = _first_memory().copy(), np.empty(_ROOM, _ENTRY)
        for name, value in arguments.items():
            if name.startswith("ids["):
                memory[3].view(np.int32)[int(name[4:-1]) % (_WINDOW // 4)] = value
        poisoned = np.array(sorted(poisoned), np.int64)
        run = _Run(
            ctypes.cast(self._library.enter, ctypes.c_void_p),
            *[arguments.get(name, 1) for name in ("n", "stride", "program_id(0)")],
            self._size,
            *[memory.ctypes.data, _WINDOW, poisoned.ctypes.data, len(poisoned)],
            *[log.ctypes.data, _ROOM],
        )
        self._threads.run_block(ctypes.byref(run))
        return log[: run.logged], memory

    def races(self, arguments):
        """Whether two values are written to one address with no barrier between them, or a read
        that may come before another thread's write or after it has a say in what is written."""
        log, exposed = self.log(arguments), set()
        for group in _shared_between_barriers(log):
            writes = [each for each in group if each[2] != READ]
            if any(_clash(one, other) for one in writes for other in writes):
                return True
            exposed.update(
                e[-1] for e in group if e[2] == READ and any(_may_see(e, w) for w in writes)
            )
        return bool(exposed) and not np.array_equal(
            _writes_in(log), _writes_in(self.log(arguments, exposed))
        )


def _writes_in(log):
    """Each address and value, whoever writes it and whenever."""
    writes = log[log["kind"] != READ]
    return np.unique(writes["address"] << 16 | writes["value"])


def _shared_between_barriers(log):
    log = log[np.lexsort((log["address"], log["barriers"]))]
    is_first = np.ones(len(log), bool)
    is_first[1:] = (np.diff(log["address"]) != 0) | (np.diff(log["barriers"]) != 0)
    starts = np.flatnonzero(is_first)
    if len(log):
        is_written = np.maximum.reduceat(log["kind"], starts) > READ
        threads = [each.reduceat(log["thread"], starts) for each in (np.minimum, np.maximum)]
        ends = np.append(starts[1:], len(log))
        for each in np.flatnonzero(is_written & (threads[0] != threads[1])):
            yield log[starts[each] : ends[each]].tolist()


def _clash(one, other):
    _, threads, kinds, values, *_ = zip(one, other, strict=True)
    differ = kinds[0] != kinds[1] or (kinds[0] == WRITE and values[0] != values[1])
    return threads[0] != threads[1] and differ


def _may_see(read, write):
    """Lanes that exchange values have done their reads."""
    _, threads, _, _, _, exchanges, _ = zip(read, write, strict=True)
    is_before = threads[0] // LANES == threads[1] // LANES and exchanges[0] < exchanges[1]
    return threads[0] != threads[1] and not is_before
