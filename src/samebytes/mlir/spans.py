"""Spans of a text: finding their ends and looking them up, eight bytes at a time, with no copy."""

from librt.strings import read_u64_le

from samebytes.hints import Final, final, i64, u64

_ONES: Final[u64] = 0x0101010101010101
_HIGH_BITS: Final[u64] = 0x8080808080808080
_ALL_BITS: Final[u64] = 0xFFFFFFFFFFFFFFFF
_GOLDEN: Final[u64] = 0x9E3779B97F4A7C15


def find_byte(text: bytes, code: i64, start: i64, end: i64) -> i64:
    """Where `code` first is from `start` on, or else `end`."""
    pattern = u64(code) * _ONES
    while start + 8 <= end:
        word = read_u64_le(text, start) ^ pattern
        if (word - _ONES) & ~word & _HIGH_BITS:  # It has a byte of zero.
            break
        start += 8
    while start < end and text[start] != code:
        start += 1
    return start


def end_of_hexadecimal(text: bytes, start: i64) -> i64:
    """Of the digits and the capitals up to F that begin at `start`."""
    end: i64 = len(text)
    while start + 8 <= end:
        word = read_u64_le(text, start)
        if word & _HIGH_BITS:
            break
        if _within(word, ord("0"), ord("9")) | _within(word, ord("A"), ord("F")) != _HIGH_BITS:
            break
        start += 8
    while start < end and text[start] in b"0123456789ABCDEF":
        start += 1
    return start


def _within(word: u64, lowest: u64, highest: u64) -> u64:
    """The high bit of each byte that is in the range. All must be ASCII."""
    return (word + (0x80 - lowest) * _ONES) & ~(word + (0x7F - highest) * _ONES) & _HIGH_BITS


@final
class _Entry:
    def __init__(self, number: i64) -> None:
        self.number = number
        self.start: i64 = 0
        self.size: i64 = 0
        self.tag: i64 = 0
        self.hash: i64 = 0
        self.next: _Entry | None = None  # An older one in the same bucket.


@final
class SpanTable:
    """Numbers the spans that are added, from 0. Two are the same if their bytes and their tags are.
    The newest can be taken out again, as when a scope ends."""

    def __init__(self, text: bytes) -> None:
        self.count: i64 = 0
        self._text = text
        self._entries: list[_Entry] = []  # Those from `count` on wait to be used again.
        self._buckets: list[_Entry | None] = [None] * 64
        self._mask: i64 = 63

    def find(self, start: i64, end: i64, tag: i64) -> i64:
        """Its number, or -1."""
        return self._find(start, end - start, tag, _hash(self._text, start, end, tag))

    def add(self, start: i64, end: i64, tag: i64) -> bool:
        """Return whether it is new, and so has the next number."""
        hash = _hash(self._text, start, end, tag)
        if self._find(start, end - start, tag, hash) >= 0:
            return False
        if self.count == len(self._entries):
            self._grow()
        entry = self._entries[self.count]
        entry.start, entry.size, entry.tag, entry.hash = start, end - start, tag, hash
        self._link(entry)
        self.count += 1
        return True

    def truncate(self, count: i64) -> None:
        while self.count > count:
            self.count -= 1
            entry = self._entries[self.count]
            self._buckets[entry.hash & self._mask] = entry.next

    def _find(self, start: i64, size: i64, tag: i64, hash: i64) -> i64:
        entry = self._buckets[hash & self._mask]
        while entry is not None:
            is_alike = entry.hash == hash and entry.size == size and entry.tag == tag
            if is_alike and _are_equal(self._text, entry.start, start, size):
                return entry.number
            entry = entry.next
        return -1

    def _link(self, entry: _Entry) -> None:
        entry.next = self._buckets[entry.hash & self._mask]
        self._buckets[entry.hash & self._mask] = entry

    def _grow(self) -> None:
        if 2 * self.count > self._mask:
            self._mask = 4 * self._mask + 3
            self._buckets = [None] * (self._mask + 1)
            for entry in self._entries:
                self._link(entry)
        self._entries.append(_Entry(self.count))


def _hash(text: bytes, start: i64, end: i64, tag: i64) -> i64:
    state = u64(tag)
    while start + 8 <= end:
        state = _mixed(state, read_u64_le(text, start))
        start += 8
    return i64(_mixed(state, _last_bytes(text, start, end - start)) >> 32)


def _mixed(state: u64, word: u64) -> u64:
    return ((state ^ state >> 32 ^ word ^ word >> 29) * _GOLDEN) & _ALL_BITS


def _are_equal(text: bytes, first: i64, second: i64, size: i64) -> bool:
    while size >= 8:
        if read_u64_le(text, first) != read_u64_le(text, second):
            return False
        first, second, size = first + 8, second + 8, size - 8
    return _last_bytes(text, first, size) == _last_bytes(text, second, size)


def _last_bytes(text: bytes, start: i64, size: i64) -> u64:
    """Fewer than eight, as a number."""
    if start + 8 > len(text):
        return u64(int.from_bytes(text[start : start + size], "little"))
    return read_u64_le(text, start) & (u64(1) << u64(8 * size)) - 1
