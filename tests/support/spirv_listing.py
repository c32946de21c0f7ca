"""A SPIR-V module as the lines of its disassembly, for judges that share nothing with samebytes."""

import re
from itertools import count

from tests.support import shaders


class Line:
    def __init__(self, text):
        self.words = re.findall(r'(?s)"(?:[^"\\]|\\.)*"|\S+', text)
        self.result = self.words[0] if self.words[1:2] == ["="] else None
        self.opcode = self.words[2 if self.result else 0]

    @property
    def uses(self):
        return [word for word in self.words[1:] if word.startswith("%")]

    def renamed(self, ids):
        return Line(" ".join(ids.get(word, word) for word in self.words))


class Function:
    """`header` ends with the parameters. `blocks` has the lines after each label, by label."""

    def __init__(self, lines):
        self.header, self.blocks = [], {}
        current = self.header
        for line in lines:
            if line.opcode == "OpLabel":
                current = self.blocks[line.result] = []
            elif line.opcode != "OpFunctionEnd":
                current.append(line)
        self.definition = next(line for line in self.header if line.opcode == "OpFunction")
        self.id = self.definition.result

    def lines(self):
        lines = list(self.header)
        for label, block in self.blocks.items():
            lines += [Line(f"{label} = OpLabel"), *block]
        return [*lines, Line("OpFunctionEnd")]

    def code(self):
        return [line for block in self.blocks.values() for line in block]

    def successors(self, label):
        ends = [line for line in self.blocks[label] if re.match("OpBranch|OpSwitch", line.opcode)]
        return [id for line in ends for id in dict.fromkeys(line.uses) if id in self.blocks]

    def reachable_from(self, start, avoiding=()):
        found, pending = set(avoiding), [start]
        while pending:
            if (label := pending.pop()) not in found:
                found.add(label)
                pending += self.successors(label)
        return found.difference(avoiding)


class Listing:
    def __init__(self, binary):
        text = shaders.disassemble(binary, "--raw-id", "--no-header", "--no-indent")
        lines = [Line(each) for each in re.findall(r'(?s)(?:"(?:[^"\\]|\\.)*"|[^"\n])+', text)]
        self._numbers = count(1 + max(int(line.result[1:]) for line in lines if line.result))
        start = next(n for n, line in enumerate(lines) if line.opcode == "OpFunction")
        self.head, self.functions = lines[:start], []
        for end in [n + 1 for n, line in enumerate(lines) if line.opcode == "OpFunctionEnd"]:
            self.functions.append(Function(lines[start:end]))
            start = end
        self.tail = lines[start:]

    def code(self):
        return [line for function in self.functions for line in function.lines()] + self.tail

    def fresh(self):
        return f"%{next(self._numbers)}"

    def declared(self, text):
        """The id of a type or constant, which is added if it is not there."""
        words = text.split()
        for line in self.head:
            if line.result and line.words[2:] == words:
                return line.result
        self.head.append(Line(f"{self.fresh()} = {text}"))
        return self.head[-1].result

    def uint(self):
        return self.declared("OpTypeInt 32 0")

    def constant(self, value):
        return self.declared(f"OpConstant {self.uint()} {value}")
