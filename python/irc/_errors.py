"""Diagnostics and exceptions. They show the line of the source that they are about."""

import linecache
from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """A position in a source file. Both numbers count from one."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The line and a mark under the column, each after a line break. It is empty if the file cannot be read."""
        text = linecache.getline(self.file, self.line).rstrip()
        return f"\n    {text}\n    {' ' * (self.column - 1)}^" if text else ""


@dataclass(frozen=True)
class Diagnostic:
    """An error, a warning or a remark. Its `code` is a stable name for its kind."""

    code: str
    message: str
    place: Place | None
    _rendered: str
    _shows_line: bool

    def __str__(self) -> str:
        return self._rendered.rstrip() + (self.place.excerpt() if self.place and not self._shows_line else "")


class Error(Exception):
    """irc has refused a definition or a request."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class Thrown(Exception):
    """Compiled code has thrown. If a kernel did, `name` is `KernelException`, and `cause` is what its thread threw."""

    def __init__(self, name: str, place: Place | None, cause: str | None, detail: str | None) -> None:
        super().__init__(name, place, cause, detail)
        self.name, self.place, self.cause, self.detail = name, place, cause, detail

    def __str__(self) -> str:
        what = f"{self.name}: {self.detail}" if self.detail else self.name
        return f"{what}, at {self.place}{self.place.excerpt()}" if self.place else what
