"""Show how the normal forms of two files differ. Exits 0 if they are the same, and 1 if not.

Moved ops are not shown. If nothing else differs, one line says so.
Values keep the names they have in the normal form of OLD. Those only NEW has are called %new...

Given one log of --mlir-print-ir-after-all or MLIR_ENABLE_DUMP, show what each pass changed. Given
two, show the first pass at which they part.
"""

from samebytes import files
from samebytes.api import diff
from samebytes.cli.common import Named, emit, reader_for
from samebytes.cli.parser import Parser


def run(arguments: list[str]) -> int:
    parser = Parser("diff", __doc__)
    parser.add_argument("old", metavar="OLD", help="- is standard input")
    parser.add_argument("new", metavar="NEW", nargs="?")
    parser.add_argument(
        "--no-normalize", action="store_true", help="also show merged, moved and dead ops"
    )
    parser.add_any_order("take programs that differ only in the order of ops as the same")
    parser.add_reader_options()
    options = parser.parse_intermixed_args(arguments)
    if options.old == options.new == files.STANDARD_STREAM:
        parser.error("only one of the two can be standard input")
    old, new = Named(options.old), None if options.new is None else Named(options.new)
    reader = reader_for(options, locations=True)
    normalize, any_order = not options.no_normalize, options.any_order
    emit(difference := diff(old, new, normalize=normalize, any_order=any_order, reader=reader))
    return 1 if difference else 0
