"""A package's MLIR in a process of its own, which serves one conversion after another."""

import atexit
import os
import pickle
import selectors
import struct
import subprocess
import sys
from contextlib import suppress

from samebytes.mlir.bindings import BY_PACKAGE, Bindings, Limits, memory_limits
from samebytes.mlir.bridge import FailedError, Form, RejectedError
from samebytes.mlir.tool import failure, start

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; from samebytes.mlir.servers import serve; serve()"
)
_REPLY = struct.Struct("<?Q")  # Whether MLIR rejects the input, and the length of what it says.
_PIECE = 1 << 16


class _Server:
    def __init__(self, bindings: Bindings) -> None:
        self._title = bindings.title
        self._process = start([sys.executable, "-c", _PROGRAM, bindings.package, *sys.path])

    def ask(self, data: bytes, form: Form, locations: bool) -> tuple[bool, bytes]:
        """As in `_REPLY`. A server that raises has ended."""
        try:
            assert self._process.stdin is not None
            with suppress(BrokenPipeError):  # Its last words will tell why.
                pickle.dump((data, form, locations), self._process.stdin)
                self._process.stdin.flush()
            return self._reply()
        except BaseException:
            self.end()
            raise

    def end(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    def _reply(self) -> tuple[bool, bytes]:
        """Both streams are read at once, or it could wait for ever with one of them full."""
        process, reply, said = self._process, bytearray(), bytearray()
        assert process.stdout is not None and process.stderr is not None
        with selectors.DefaultSelector() as streams:
            streams.register(process.stdout, selectors.EVENT_READ, reply)
            streams.register(process.stderr, selectors.EVENT_READ, said)
            while streams.get_map():
                for stream, _ in streams.select():
                    if piece := os.read(stream.fd, _PIECE):
                        stream.data.extend(piece)
                    else:
                        streams.unregister(stream.fileobj)
                if len(reply) >= _REPLY.size:
                    is_rejected, length = _REPLY.unpack_from(reply)
                    if len(reply) == _REPLY.size + length:
                        return is_rejected, bytes(memoryview(reply)[_REPLY.size :])
        result = subprocess.CompletedProcess(process.args, process.wait(), b"", bytes(said))
        raise failure(f"out of memory: under this process's limit, {self._title}", result)


# By the process that started them, their package, and the limits that they have inherited. One that
# is in use is not here, so threads need no lock.
_idle: dict[tuple[int, str, Limits], list[_Server]] = {}


def convert_apart(bindings: Bindings, data: bytes, form: Form, locations: bool) -> bytes:
    idle = _idle.setdefault((os.getpid(), bindings.package, memory_limits()), [])
    try:
        server = idle.pop()
        is_rejected, answer = server.ask(data, form, locations)
    except (IndexError, FailedError):  # What one did before must not be why it runs out of memory.
        server = _Server(bindings)
        is_rejected, answer = server.ask(data, form, locations)
    idle.append(server)
    if is_rejected:
        raise RejectedError(answer.decode(errors="replace"))
    return answer


@atexit.register
def _end_all() -> None:
    """Where this does not run, each ends when it finds its input closed."""
    for (owner, _, _), servers in _idle.items():
        while servers and owner == os.getpid():
            servers.pop().end()


def serve() -> None:
    """The other side of `_Server`."""
    bindings, replies = BY_PACKAGE[sys.argv[1]](), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints is no reply.
    while True:
        try:
            is_rejected, answer = False, bindings.convert_here(*pickle.load(sys.stdin.buffer))
        except EOFError:
            return
        except FailedError as error:
            sys.exit(str(error))
        except RejectedError as error:
            is_rejected, answer = True, str(error).encode(errors="replace")
        except MemoryError:
            sys.exit(1)
        replies.writelines([_REPLY.pack(is_rejected, len(answer)), answer])
        replies.flush()
