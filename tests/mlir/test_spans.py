import random

from samebytes.mlir.spans import SpanTable, end_of_hexadecimal, find_byte


def test_a_table_agrees_with_a_dictionary_as_scopes_come_and_go():
    generator = random.Random(0)
    text = bytes(generator.choices(b"ab\xff", [20, 1, 1], k=300))
    table, known = SpanTable(text), {}
    for _ in range(4000):
        start = generator.randrange(len(text))
        end, tag = min(len(text), start + generator.randrange(20)), generator.randrange(2)
        key = text[start:end], tag
        assert table.find(start, end, tag) == known.get(key, -1)
        assert table.add(start, end, tag) == (key not in known)
        known.setdefault(key, len(known))
        if generator.random() < 0.005:
            table.truncate(count := generator.randrange(len(known)))
            known = dict(list(known.items())[:count])


def test_each_byte_is_found_at_each_place_in_a_word():
    for code in range(256):
        for place in range(18):
            text = b"A9" * (place // 2) + b"F" * (place % 2) + bytes([code]) + b"0" * 9 + b"x"
            assert find_byte(text, code, 0, len(text)) == text.index(code)
            is_digit = code in b"0123456789ABCDEF"
            assert end_of_hexadecimal(text, 0) == (len(text) - 1 if is_digit else place)
