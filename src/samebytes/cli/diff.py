"""Show how two programs differ. Exits 0 if they are the same, and 1 if not.

Names, the order of operands that commute, and dead or repeated ops are no difference. Moved ops
are not shown, but if nothing else differs, one line says so. Values keep the names that they have
in OLD's normal form, and those that only NEW has are called %new...

Given one log of --mlir-print-ir-after-all or MLIR_ENABLE_DUMP, it lists the passes that changed
something, and then shows each change. Given two logs, it shows the first pass at which they part.
"""

from samebytes import files
from samebytes.api import diff
from samebytes.cli.common import Named, emit, reader_for
from samebytes.cli.parser import Parser


def run(arguments: list[str]) -> int:
    parser = Parser("diff", __doc__)
    parser.add_argument("old", metavar="OLD", help="a program or a log; - is standard input")
    parser.add_argument("new", metavar="NEW", nargs="?", help="another of the same kind")
    parser.add_argument("--pass", metavar="NAME", help="of one log, show only this pass")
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
    difference = diff(
        old,
        new,
        normalize=not options.no_normalize,
        any_order=options.any_order,
        only_pass=getattr(options, "pass"),
        reader=reader,
    )
    emit(difference)
    return 1 if difference else 0
