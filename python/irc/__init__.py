"""irc is a compiler middle-end with effects, overlay method tables and an e-graph optimizer."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Self

from . import _native
from ._errors import Diagnostic, Error, Place, Thrown
from ._native import Function, Request, Type, Value, Variable

__all__ = ["Compiler", "Diagnostic", "Error", "Function", "FunctionBuilder", "Operand", "Place", "Request", "Thrown"]
__all__ += ["Type", "Value", "Variable", "bool_", "f32", "f64", "i8", "i16", "i32", "i64", "ptr", "void"]

void, bool_, ptr, f32, f64 = map(Type, ["void", "bool", "ptr", "f32", "f64"])
i8, i16, i32, i64 = map(Type, ["i8", "i16", "i32", "i64"])

Operand = Value | bool | int | float | None
"""A number takes the type that its place asks for, and `None` is the null pointer."""


class FunctionBuilder(_native.Builder):
    """Builds one method. Leaving its `with` defines the method, or drops it after an exception."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is None:
            self.finish()
        else:
            self.abandon()

    @contextmanager
    def if_(self, condition: Operand) -> Iterator[None]:
        """What is built inside runs only if the condition holds. After `begin_else`, it runs only if that does not."""
        self.begin_if(condition)
        yield
        self.end_if()

    @contextmanager
    def loop(self) -> Iterator[None]:
        """What is built inside repeats until `break_unless`, `break_loop` or `ret` leaves it."""
        self.begin_loop()
        yield
        self.end_loop()

    @contextmanager
    def range(self, start: Operand, end: Operand, step: int = 1) -> Iterator[Value]:
        """A counted loop, which gives its counter."""
        yield self.begin_for(start, end, step)
        self.end_loop()

    @contextmanager
    def try_(self) -> Iterator[None]:
        """Throws inside go to the `catch` or the `finally_` that must come next."""
        self.begin_try()
        yield

    @contextmanager
    def catch(self) -> Iterator[Value]:
        """What is built inside runs after a throw. It gives that throw, for `matches`, `payload` and `rethrow`."""
        yield self.begin_catch()
        self.end_try()

    def finally_(self) -> Iterator[None]:
        """Use it as `for _ in f.finally_():`. The loop's body builds the clean-up, once for each way out of the `try_`."""
        self.begin_finally()
        yield
        while self.next_way_out():
            yield


class Compiler(_native.Compiler):
    """A program, and all that has been compiled of it."""

    def function(self, name: str, *, kernel: bool = False, overlay: str | None = None) -> FunctionBuilder:
        """Starts a method. Until `at` says otherwise, its place in the source is that of this call."""
        builder, caller = FunctionBuilder(self, name, kernel=kernel, overlay=overlay), sys._getframe(1)
        builder.at(caller.f_code.co_filename, caller.f_lineno)
        return builder
