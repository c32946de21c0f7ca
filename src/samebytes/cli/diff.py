"""Show how the normal forms of two files differ. Exits 0 if they are the same, and 1 if not.

Values keep the names they have in the normal form of OLD. Those only NEW has are called %new...
"""

from samebytes import files
from samebytes.cli.common import Named, Parser, emit, reader_for


def run(arguments: list[str]) -> int:
    parser = Parser("diff", __doc__)
    parser.add_argument("old", metavar="OLD", help="- is standard input")
    parser.add_argument("new", metavar="NEW")
    parser.add_reader_options()
    options = parser.parse_args(arguments)
    if options.old == options.new == files.STANDARD_STREAM:
        parser.error("only one of the two can be standard input")
    reader = reader_for(options, locations=True)
    difference = reader.read(Named(options.old)).diff(reader.read(Named(options.new)))
    emit(difference)
    return 1 if difference else 0
