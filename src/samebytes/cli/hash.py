"""Print a cache key for each file, in the format of sha256sum.

Two files get the same key if `opt --strip-debug` gives them the same bytes. So names, the order of
operands that commute, dead or repeated ops and debug information do not count.
"""

from functools import partial

from samebytes import files
from samebytes.cli.batch import Read, Result, Say, for_each_file
from samebytes.cli.common import emit, reader_for
from samebytes.cli.parser import Parser
from samebytes.program import Reader


def run(arguments: list[str]) -> int:
    parser = Parser("hash", __doc__)
    parser.add_argument("files", nargs="+", metavar="FILE", help="- is standard input")
    parser.add_any_order("ignore the order of independent ops too")
    parser.add_jobs()
    parser.add_reader_options()
    options = parser.parse_intermixed_args(arguments)
    work = partial(_digest, reader_for(options, strip_debug=True), options.any_order)
    return for_each_file(options.files, work, _print_line, options.jobs)


def _digest(reader: Reader, any_order: bool, path: str, read: Read, _: Say) -> str:
    return reader.fingerprint(read(), files.display_name(path), any_order)


def _print_line(path: str, digest: Result) -> None:
    """Like sha256sum, escape an awkward name and mark its line with a backslash."""
    escaped = path.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
    mark = "" if escaped == path else "\\"
    emit(f"{mark}{digest!s}  {escaped}\n")
