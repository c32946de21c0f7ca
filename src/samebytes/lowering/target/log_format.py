"""The buffer through which a kernel prints and asserts. See docs/compile.md."""

import re
from typing import Final

from samebytes.patterns import lazy_pattern

# The log's words: how many of the rest are used, the failed assertion, and then the records.
LOG_WORDS: Final = 1 << 18
USED: Final = 0
FAILED: Final = 1
FIRST_RECORD: Final = 2
ROOM: Final = LOG_WORDS - FIRST_RECORD

# Its groups are the flags, width and precision, and the letter.
CONVERSION: Final = lazy_pattern(
    r"%([-+ #0]*\d{0,4}(?:\.\d{0,4})?)(?:hh?|ll?|[jzt])?(.?)", re.DOTALL
)
