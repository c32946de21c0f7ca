"""The one exception that users' input can cause. Its subclasses must not be compiled."""


class InputError(Exception):
    """A fault in a file or an option, printed as `file:line:column: error: message`.

    `line` and `column` count from 1, and are 0 where the fault has no place in the file.
    """

    def __init__(self, message: str, file: str = "", line: int = 0, column: int = 0) -> None:
        super().__init__(message, file, line, column)
        self.message = message
        self.file = file
        self.line = line
        self.column = column

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        return f"{place or 'samebytes'}: error: {self.message}"


class CustomSyntaxError(InputError):
    """The file has an op that is not in generic form."""


class MissingPackageError(InputError):
    """The input may be right, but what reads it is not installed."""
