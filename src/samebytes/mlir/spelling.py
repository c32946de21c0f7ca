"""Reading types, attributes and locations as normalised text.

Aliases are inlined, dictionaries are sorted, and strings, white space and the names in affine maps
are spelled as MLIR prints them. Between the brackets of a dialect's own syntax, where we know no
grammar, white space is only evened out, and `//` stays, since MLIR hands it to the dialect as it
is.
"""

from samebytes.hints import Final, final, i64
from samebytes.ir.large_constants import LargeConstants
from samebytes.ir.syntax import entry_key
from samebytes.mlir.aliases import Alias, in_dependency_order, inlining_limit, past_the_limit
from samebytes.mlir.scanner import MAX_NESTING, TOO_DEEP, Scanner, is_word_character

# The syntax that a bracket holds.
_PLAIN: Final = 0
_DICTIONARY: Final = 1
_SHAPE: Final = 2  # 4x?xf32
_LABELLED: Final = 3  # offset: 4
_AFFINE: Final = 4
_LOCATION: Final = 5
_OPAQUE: Final = 6

_SYNTAX_AFTER: Final = {
    "tensor": _SHAPE,
    "memref": _SHAPE,
    "vector": _SHAPE,
    "array": _LABELLED,
    "strided": _LABELLED,
    "affine_map": _AFFINE,
    "affine_set": _AFFINE,
    "loc": _LOCATION,
}

# What a token does to the spacing around it.
_OPENER: Final = 0
_CLOSER: Final = 1
_WORD: Final = 2
_INFIX: Final = 3  # A space on both sides.
_SEPARATOR: Final = 4  # A space after it.
_GLUE: Final = 5


@final
class _Bracket:
    def __init__(self, closer: i64, syntax: i64, start: i64) -> None:
        self.closer = closer
        self.syntax = syntax
        self.start = start  # Where its contents begin among the parts.
        self.entries: list[str] = []


@final
class Speller:
    """The data of large constants goes to `constants`, if that is given."""

    def __init__(self, scanner: Scanner, constants: LargeConstants | None = None) -> None:
        self.scanner = scanner
        self.constants = constants
        self.aliases: dict[str, Alias] = {}
        self.inlining = True
        self.mentioned: list[str] = []  # The aliases met while `inlining` was off.
        self.debug_attributes: dict[str, None] = {}
        self.inlined_size = 0
        self.inlining_limit = inlining_limit(scanner.end + 1)
        self.role: i64 = _GLUE  # Of the token read last.

    def type(self) -> str:
        scanner = self.scanner
        if scanner.peek() != ord("("):
            return self._term("a type")
        inputs = self.group(_PLAIN)
        if not scanner.accept_token(b"->"):
            raise scanner.expected("'->'")
        results = (
            self.group(_PLAIN) if scanner.peek() == ord("(") else _as_result(self._term("a type"))
        )
        return f"{inputs} -> {results}"

    def dictionary(self) -> str:
        text = self.group(_DICTIONARY)
        return "" if text == "{}" else text

    def properties(self) -> str:
        text = self.group(_PLAIN)[1:-1]
        return "" if text == "{}" else text

    def location(self) -> str:
        """A `loc(...)` if one is next. It keeps its aliases, which may be defined later."""
        if self.scanner.peek() != ord("l") or not self.scanner.accept_token(b"loc"):
            return ""
        if self.scanner.peek() != ord("("):
            raise self.scanner.expected("'('")
        self.inlining = False
        text = self.group(_LOCATION)
        self.inlining = True
        return "loc" + text

    def define_alias(self) -> None:
        scanner = self.scanner
        start = scanner.position
        name = scanner.name()
        if name in self.aliases:
            raise scanner.error_at(start, f"alias '{name}' is defined twice")
        scanner.expect(ord("="))
        position, first_need = scanner.position, len(self.mentioned)
        self.inlining = False
        text = self._attribute()
        self.inlining = True
        needs = self.mentioned[first_need:]
        del self.mentioned[first_need:]
        self.aliases[name] = Alias(name, position, text, needs)

    def count_inlined(self, size: int) -> None:
        self.inlined_size += size
        if self.inlined_size > self.inlining_limit:
            raise self.scanner.error_at(self.scanner.position, past_the_limit(self.inlining_limit))

    def group(self, syntax: i64, word: str = "") -> str:
        """From the opening bracket that is next to the one that closes it, after `word`."""
        scanner = self.scanner
        parts = [word]
        brackets: list[_Bracket] = []
        self._open(scanner.peek(), syntax, parts, brackets)
        may_be_comment = False
        while brackets:
            bracket = brackets[-1]
            before, previous = scanner.position, self.role
            code = scanner.skip_space() if bracket.syntax == _OPAQUE else scanner.peek()
            spaced = scanner.position != before
            if may_be_comment and _ends_line(scanner.text[before : scanner.position]):
                parts.append("\n")
                may_be_comment, previous = False, _OPENER
            if code == bracket.closer or (code == ord(",") and bracket.syntax == _DICTIONARY):
                self._close(code, parts, brackets)
            elif _closer_of(code) and not self._at_comparison(bracket):
                if _needs_space(bracket.syntax, previous, _OPENER, spaced):
                    parts.append(" ")
                self._open(code, _syntax_inside(code, bracket.syntax, parts), parts, brackets)
            elif code == ord('"') and self.constants is not None and _opens_dense(parts):
                parts.append(scanner.string_of_data(self.constants))
                self.role = _WORD
            else:
                token = self._token(code, bracket)
                if _needs_space(bracket.syntax, previous, self.role, spaced):
                    parts.append(" ")
                may_be_comment |= token == "//"
                follows_arrow = code == ord("!") and parts[-2:] == ["->", " "]
                parts.append(_as_result(token) if follows_arrow else token)
        return "".join(parts)

    def _open(self, code: i64, syntax: i64, parts: list[str], brackets: list[_Bracket]) -> None:
        if len(brackets) >= MAX_NESTING:
            raise self.scanner.error_at(self.scanner.position, TOO_DEEP)
        parts.append(chr(code))
        brackets.append(_Bracket(_closer_of(code), syntax, len(parts)))
        self.scanner.position += 1
        self.role = _OPENER

    def _close(self, code: i64, parts: list[str], brackets: list[_Bracket]) -> None:
        """End a bracket, or an entry of a dictionary."""
        bracket = brackets[-1]
        more = code == ord(",")
        if bracket.syntax == _DICTIONARY and (
            more or bracket.entries or len(parts) > bracket.start
        ):
            bracket.entries.append(self._entry(parts[bracket.start :]))
            del parts[bracket.start :]
        if not more:
            if bracket.entries:
                parts.append(self._sorted_entries(bracket.entries))
            if bracket.syntax == _AFFINE and code == ord(">"):
                _number_inputs(parts, bracket.start)
            parts.append(chr(code))
            brackets.pop()
        self.scanner.position += 1
        self.role = _OPENER if more else _CLOSER

    def _entry(self, parts: list[str]) -> str:
        if len(parts) != 1 and (len(parts) < 5 or parts[2] != "="):
            raise self.scanner.error_at(
                self.scanner.position, "expected 'name = value' before this"
            )
        parts[0] = unquoted(parts[0])
        return parts[0] if len(parts) == 5 and parts[4] == "unit" else "".join(parts)

    def _sorted_entries(self, entries: list[str]) -> str:
        if len(entries) == 1:
            return entries[0]
        by_key = {entry_key(entry).strip('"'): entry for entry in entries}
        if len(by_key) < len(entries):
            raise self.scanner.error_at(self.scanner.position, "this dictionary repeats a key")
        return ", ".join([by_key[key] for key in sorted(by_key)])

    def _at_comparison(self, bracket: _Bracket) -> bool:
        """In an integer set, `<=` and `>=` are not brackets."""
        scanner = self.scanner
        return bracket.closer == ord(")") and (
            scanner.looking_at(b"<=") or scanner.looking_at(b">=")
        )

    def _token(self, code: i64, bracket: _Bracket) -> str:
        """Read anything but a bracket, and set `role`."""
        scanner, syntax, previous = self.scanner, bracket.syntax, self.role
        self.role = _WORD
        if is_word_character(code):
            word = scanner.word()
            if syntax == _AFFINE and word in ("floordiv", "ceildiv", "mod"):
                self.role = _INFIX
            return word
        if code == ord('"') or code == ord("@") or code == ord("#") or code == ord("!"):
            text = self._reference(code, syntax >= _LOCATION)
            is_nested = syntax == _LOCATION and text.startswith("loc(")
            return text[len("loc(") : -1] if is_nested else text
        if code == ord(","):
            scanner.position += 1
            self.role = _SEPARATOR
            return ","
        pair = scanner.text[scanner.position : scanner.position + 2]
        if pair in (b"->", b"::", b"==", b"//") or (pair in (b"<=", b">=") and syntax >= _AFFINE):
            token = pair.decode()
            scanner.position += 2
        elif chr(code) in ")]}>" or code <= ord(" ") or (code > ord("~") and syntax < _LOCATION):
            raise scanner.expected(f"'{chr(bracket.closer)}'")
        else:
            token = scanner.character()
        self.role = _role_of_punctuation(token, syntax, previous)
        return token

    def _reference(self, code: i64, opaque: bool) -> str:
        """A string, a symbol, an alias, or the name of a dialect's type or attribute."""
        scanner = self.scanner
        if code == ord('"'):
            return scanner.string()
        start = scanner.position
        name = scanner.name()
        if name == "@" and scanner.here() == ord('"'):
            return "@" + unquoted(scanner.string())
        if code == ord("@") or "." in name or scanner.here() == ord("<"):
            return name
        if not self.inlining:
            self.mentioned.append(name)
            return name
        alias = self.aliases.get(name)
        if alias is None or alias.position > start:
            if opaque:
                return name
            raise scanner.error_at(start, f"alias '{name}' is not defined before this use")
        if alias.is_debug:
            self.debug_attributes[name] = None
            return name
        if not alias.inlined:
            self._inline(name)
        constants = self.constants
        self.count_inlined(constants.full_size(alias.inlined) if constants else len(alias.inlined))
        return alias.inlined

    def _inline(self, name: str) -> None:
        """Read the definition again. Those it needs come first, so this never nests."""
        resume = self.scanner.position
        for each in in_dependency_order([name], self.aliases, to_inline=True):
            alias = self.aliases[each]
            if each in alias.needs:
                raise self.scanner.error_at(alias.position, f"alias '{each}' refers to itself")
            self.scanner.position = alias.position
            alias.inlined = self._attribute()
        self.scanner.position = resume
        self.role = _WORD

    def _attribute(self) -> str:
        """An attribute or type that no bracket or comma ends."""
        scanner = self.scanner
        code = scanner.peek()
        if code == ord("[") or code == ord("{"):
            return self.group(_DICTIONARY if code == ord("{") else _PLAIN)
        text = self.type() if code == ord("(") else self._term("an attribute or a type")
        while scanner.accept_token(b"::"):
            text += "::" + self._term("a symbol")
        return f"{text} : {self.type()}" if scanner.accept(ord(":")) else text

    def _term(self, what: str) -> str:
        """A word, number or reference, with the brackets that belong to it."""
        scanner = self.scanner
        text = "-" if scanner.accept(ord("-")) else ""
        code = scanner.peek()
        if code == ord('"') or code == ord("@") or code == ord("#") or code == ord("!"):
            text += self._reference(code, False)
        elif is_word_character(code):
            text += scanner.word()
            if code <= ord("9") and text[-1] in "eE" and chr(scanner.here()) in "+-":
                text += scanner.character() + scanner.word()
        else:
            raise scanner.expected(what)
        syntax = _syntax_after(text)
        if (text == "loc" or text == "distinct") and _closer_of(scanner.peek()):
            text += self.group(syntax)
        return self.group(syntax, text) if scanner.peek() == ord("<") else text


def _number_inputs(parts: list[str], start: i64) -> None:
    """Call the dimensions of an affine map or set `d0` and so on, and its symbols `s0`."""
    names: dict[str, str] = {}
    prefix, count = "d", 0
    for index in range(start, len(parts)):
        part = parts[index]
        if part == "[" or part == "->" or part == ":":
            prefix, count = "s" if part == "[" else "", 0
        elif prefix and is_word_character(ord(part[0])):
            names[part], count = f"{prefix}{count}", count + 1
        parts[index] = names.get(part, part)


def _as_result(type: str) -> str:
    """An alias may stand for a function type, which as a result needs brackets."""
    return f"({type})" if type.startswith("(") else type


def _opens_dense(parts: list[str]) -> bool:
    return len(parts) > 1 and parts[-1] == "<" and parts[-2] == "dense"


def _ends_line(space: bytes) -> bool:
    return b"\n" in space or b"\r" in space


def _closer_of(code: i64) -> i64:
    if code == ord("("):
        return ord(")")
    return code + 2 if code == ord("<") or code == ord("[") or code == ord("{") else 0


def _syntax_after(word: str) -> i64:
    return _OPAQUE if word[0] == "#" or word[0] == "!" else _SYNTAX_AFTER.get(word, _PLAIN)


def _syntax_inside(opener: i64, outer: i64, parts: list[str]) -> i64:
    if outer == _LOCATION and opener == ord("<"):
        return _OPAQUE
    if outer >= _AFFINE:
        return _LOCATION if opener == ord("(") and parts[-1] == "loc" else outer
    return _DICTIONARY if opener == ord("{") else _syntax_after(parts[-1])


def _role_of_punctuation(token: str, syntax: i64, previous: i64) -> i64:
    if syntax >= _LOCATION:
        return _GLUE
    if token == ":" and syntax == _LABELLED:
        return _SEPARATOR
    if token == "=" or token == ":" or token == "->":
        return _INFIX
    if syntax == _AFFINE and (previous in (_WORD, _CLOSER)):
        return _INFIX
    return _GLUE


def _needs_space(syntax: i64, previous: i64, role: i64, spaced: bool) -> bool:
    if previous == _OPENER or role == _SEPARATOR:
        return False
    if syntax >= _LOCATION:
        return spaced or previous == _SEPARATOR
    if previous in (_SEPARATOR, _INFIX) or role == _INFIX:
        return True
    return syntax != _SHAPE and role == _WORD and (previous in (_WORD, _CLOSER))


def unquoted(key: str) -> str:
    """Drop quotes that a name does not need."""
    if ord(key[0]) != ord('"'):
        return key
    bare = key[1:-1]
    starts_well = bare[:1].isalpha() or bare[:1] == "_"
    return bare if starts_well and all(is_word_character(ord(each)) for each in bare) else key
