"""A JIT for a part of Python, in the manner of Numba's. `docs/guides/python.md` says what it supports.

    @jit
    def total(a):
        result = 0
        for i in range(len(a)):
            result += a[i]
        return result

A function is translated once for each tuple of argument types. Types are inferred by trying: when translation finds that a
variable needs a wider type, or that a callee must be translated first, it notes that and starts again.
"""

from __future__ import annotations

import ast
import builtins
import functools
import inspect
import itertools
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

import irc
from irc import Operand, Value, bool_, f64, i64

__all__ = ["Unsupported", "atomic_add", "barrier", "compiler", "global_id", "jit", "kernel"]

compiler = irc.Compiler(tiers=True)
compiler.define("table @device for device")
_lock = threading.RLock()
_serial = itertools.count()


class Unsupported(Exception):
    """The function uses something that the JIT does not have."""


# Types. A scalar has one of irc's, and an array is passed as several values.

SCALARS = [bool_, i64, f64]
"""Each can stand for those before it."""

ELEMENTS = {"?": bool_, "b": irc.i8, "h": irc.i16, "i": irc.i32, "l": i64, "q": i64, "f": irc.f32, "d": f64}


class ArrayType(NamedTuple):
    element: irc.Type
    dimensions: int
    is_contiguous: bool
    is_writable: bool


@dataclass
class Array:
    """Its parts are the address, the length of each dimension, and unless it is contiguous the stride of each in bytes."""

    type: ArrayType
    parts: list[Value]

    @property
    def shape(self) -> list[Value]:
        return self.parts[1 : 1 + self.type.dimensions]


Kind = irc.Type | ArrayType
Object = Value | Array


def part_types(kind: Kind) -> list[irc.Type]:
    if isinstance(kind, ArrayType):
        return [irc.ptr] + [i64] * kind.dimensions * (1 if kind.is_contiguous else 2)
    return [kind]


def parts_of(value: Object) -> list[Value]:
    return value.parts if isinstance(value, Array) else [value]


def assemble(kind: Kind, parts: list[Value]) -> Object:
    return Array(kind, parts) if isinstance(kind, ArrayType) else parts[0]


def unpack(argument: object) -> tuple[Kind, Sequence[object]]:
    """The type of an argument, and what is passed for it."""
    if isinstance(argument, bool | np.bool_):
        return bool_, [bool(argument)]
    if isinstance(argument, int | np.integer):
        return i64, [argument]
    if isinstance(argument, float | np.floating):
        return f64, [argument]
    if isinstance(argument, np.ndarray):
        dtype, flags = argument.dtype, argument.flags
        if argument.ndim in (1, 2) and dtype.char in ELEMENTS and dtype.isnative and flags.aligned:
            kind = ArrayType(ELEMENTS[dtype.char], argument.ndim, flags.c_contiguous, flags.writeable)
            data = argument if flags.c_contiguous and flags.writeable else argument.ctypes.data
            return kind, [data, *argument.shape, *(() if flags.c_contiguous else argument.strides)]
        raise TypeError(f"the JIT cannot take an array of {dtype} with {argument.ndim} dimensions")
    raise TypeError(f"the JIT cannot take a {type(argument).__name__}")


# Exceptions. Each class and message that compiled code may raise has a name under which irc throws it.

_throws: dict[tuple[type[BaseException], tuple[object, ...]], str] = {}


def throw_name(kind: type[BaseException], *args: object) -> str:
    return _throws.setdefault((kind, args), f"{kind.__name__}.{len(_throws)}")


def as_python(thrown: irc.Thrown) -> BaseException:
    if thrown.name == "StackOverflow":
        return RecursionError("maximum recursion depth exceeded")
    for (kind, args), name in list(_throws.items()):
        if name == (thrown.cause or thrown.name):
            error = kind(*args)
            if thrown.place:
                error.add_note(f"raised at {thrown.place}{thrown.place.excerpt()}")
            return error
    return thrown


# What kernels can call. These mean something only in compiled code.


def global_id(axis: int = 0) -> int:
    """The thread's position in the grid."""
    raise RuntimeError("only a kernel has a thread")


def barrier() -> None:
    """Waits for the other threads of the block."""
    raise RuntimeError("only a kernel has a block")


def atomic_add(array: Any, index: int | tuple[int, int], value: float) -> None:
    """Adds to an element, indivisibly."""
    raise RuntimeError("only compiled code has atomics")


# The decorators.


@dataclass
class Instance:
    """A function at one tuple of argument types."""

    name: str
    result: irc.Type | None = None
    is_defined: bool = False
    code: irc.Function | None = None


class Jitted:
    """What `jit` and `kernel` give."""

    def __init__(self, function: Callable[..., Any], is_kernel: bool = False) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self.is_kernel = function, is_kernel
        self.signature = inspect.signature(function)
        self.on_device: Callable[..., Any] | None = None
        self.instances: dict[tuple[Kind, ...], Instance] = {}

    def overlay(self, replacement: Callable[..., Any]) -> Callable[..., Any]:
        """A decorator for what kernels call in place of this function."""
        if self.instances:
            raise RuntimeError("the function has been compiled already")
        self.on_device = replacement
        return replacement

    def define(self, kinds: tuple[Kind, ...]) -> Instance:
        instance = self.instances[kinds] = Instance(f"{self.py_func.__name__}.{next(_serial)}")
        try:
            Translator(self.py_func, instance, kinds, is_kernel=self.is_kernel).translate()
            if self.on_device:
                Translator(self.on_device, instance, kinds, is_overlay=True).translate()
        except BaseException:
            del self.instances[kinds]
            raise
        instance.is_defined = True
        return instance

    def prepare(self, args: tuple[object, ...], kwargs: dict[str, object]) -> tuple[irc.Function, list[object]]:
        if kwargs or len(args) != len(self.signature.parameters):
            bound = self.signature.bind(*args, **kwargs)
            bound.apply_defaults()
            args = bound.args
        unpacked = [unpack(argument) for argument in args]
        kinds = tuple(kind for kind, _ in unpacked)
        instance = self.instances.get(kinds)
        code = instance.code if instance else None
        if code is None:
            with _lock:
                instance = self.instances.get(kinds) or self.define(kinds)
                types = [ty for kind in kinds for ty in part_types(kind)]
                request = irc.Request(instance.name, *types, kernel=self.is_kernel, whole=True)
                code = instance.code = compiler.compile(request)
        return code, [part for _, parts in unpacked for part in parts]

    def __call__(self, *args: object, **kwargs: object) -> Any:
        code, parts = self.prepare(args, kwargs)
        try:
            return code(*parts)
        except irc.Thrown as thrown:
            raise as_python(thrown) from None

    def __getitem__(self, sizes: tuple[int | Sequence[int], int | Sequence[int]]) -> Callable[..., None]:
        """`kernel[grid, block](…)` launches it."""

        def launch(*args: object, **kwargs: object) -> None:
            code, parts = self.prepare(args, kwargs)
            try:
                code.launch(*sizes, *parts)
            except irc.Thrown as thrown:
                raise as_python(thrown) from None

        return launch


def jit(function: Callable[..., Any]) -> Jitted:
    """Compiles a function when it is first called with each tuple of argument types."""
    return Jitted(function)


def kernel(function: Callable[..., None]) -> Jitted:
    """The same for a kernel, which runs on the machine's cores."""
    return Jitted(function, is_kernel=True)


# Translation.


class Restart(Exception):
    """Translation has learnt something, and must start again, perhaps once a callee has been defined."""

    def __init__(self, first: Callable[[], object] = lambda: None) -> None:
        self.first = first


@dataclass
class Local:
    """A variable. It has a flag that says whether it is bound, if some read cannot be sure of that."""

    kind: Kind
    has_flag: bool = False
    parts: list[irc.Variable] = field(default_factory=list)
    flag: irc.Variable | None = None


@functools.cache
def parse(function: Callable[..., Any]) -> tuple[ast.FunctionDef, int]:
    """The syntax tree, and how many lines it is off from the file."""
    lines, first = inspect.getsourcelines(function)
    # An indented definition keeps its columns if it is put under an `if`.
    header = ["if True:\n"] if lines[0][0].isspace() else []
    tree = ast.parse("".join(header + lines)).body[0]
    tree = tree.body[0] if isinstance(tree, ast.If) else tree
    if not isinstance(tree, ast.FunctionDef):
        raise Unsupported(f"{function.__code__.co_filename}:{first}: only a `def` can be compiled")
    return tree, first - 1 - len(header)


ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}
BITWISE = {ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"}
COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
MATH = "exp exp2 expm1 log log2 log10 log1p pow cbrt sin cos tan asin acos atan atan2 sinh cosh tanh hypot erf copysign"
AXES: list[Literal["x", "y", "z"]] = ["x", "y", "z"]
NOT_CONSTANT = object()


class Translator:
    """Builds the method for one instance, or its overlay."""

    f: irc.FunctionBuilder

    def __init__(
        self,
        function: Callable[..., Any],
        instance: Instance,
        kinds: tuple[Kind, ...],
        is_kernel: bool = False,
        is_overlay: bool = False,
    ) -> None:
        self.function, self.instance, self.kinds = function, instance, kinds
        self.is_kernel, self.is_overlay = is_kernel, is_overlay
        self.tree, self.first_line = parse(function)
        self.node: ast.stmt | ast.expr = self.tree
        self.locals: dict[str, Local] = {}
        # The variables that are certain to be bound at this point, or `None` if it cannot be reached.
        self.bound: set[str] | None = set()
        # For each loop that is open, what was bound at each of its `break`s.
        self.breaks: list[list[set[str] | None]] = []
        self.caught: list[Value] = []

    def translate(self) -> None:
        while True:
            self.f = irc.FunctionBuilder(
                compiler, self.instance.name, kernel=self.is_kernel, overlay="device" if self.is_overlay else None
            )
            try:
                with self.f:
                    return self.build()
            except Restart as restart:
                first = restart.first
            first()

    def build(self) -> None:
        self.locate(self.tree)
        arguments = self.tree.args
        if arguments.vararg or arguments.kwarg or arguments.kwonlyargs:
            self.refuse("only positional parameters are supported")
        self.bound, self.breaks, self.caught = set(), [], []
        self.f.returns(self.instance.result or irc.void)
        names = [argument.arg for argument in arguments.posonlyargs + arguments.args]
        given = [
            (name, kind, [self.f.param(name, ty) for ty in part_types(kind)])
            for name, kind in zip(names, self.kinds, strict=True)
        ]
        # A variable that an earlier attempt has met starts as zero, since it may be read where it is not bound.
        for name, local in self.locals.items():
            self.declare(name, local)
        for name, kind, parts in given:
            # The mask changes no length. It tells the optimizer that arithmetic on one does not wrap around.
            for at in range(kind.dimensions if isinstance(kind, ArrayType) else 0):
                parts[1 + at] = self.f.op("and", parts[1 + at], 2**60 - 1)
            self.assign(name, assemble(kind, parts))
        self.block(self.tree.body)
        if self.bound is None:
            self.f.unreachable()
        else:
            self.locate(self.tree)
            self.leave(None)

    def place(self, node: ast.stmt | ast.expr) -> irc.Place:
        return irc.Place(self.function.__code__.co_filename, node.lineno + self.first_line, node.col_offset + 1)

    def locate(self, node: ast.stmt | ast.expr) -> None:
        self.node = node
        self.f.at(self.function.__code__.co_filename, node.lineno + self.first_line, node.col_offset + 1)

    def refuse(self, why: str) -> NoReturn:
        place = self.place(self.node)
        raise Unsupported(f"{place}: {why}{place.excerpt()}")

    def raise_if(self, condition: Operand, kind: type[BaseException], message: str) -> None:
        with self.f.if_(condition):
            self.f.throw(throw_name(kind, message))

    # Variables

    def declare(self, name: str, local: Local) -> None:
        local.parts = [self.f.variable(name, ty) for ty in part_types(local.kind)]
        for variable, ty in zip(local.parts, part_types(local.kind), strict=True):
            self.f.assign(variable, None if ty == irc.ptr else False if ty == bool_ else 0)
        if local.has_flag:
            local.flag = self.f.variable(f"{name}.is_bound", bool_)
            self.f.assign(local.flag, False)

    def join(self, old: Kind, new: Kind, what: str) -> Kind:
        if old in SCALARS and new in SCALARS:
            return max(old, new, key=SCALARS.index)
        return old if old == new else self.refuse(f"{what} would need two types")

    def assign(self, name: str, value: Object) -> None:
        if name not in self.locals:
            self.declare(name, self.locals.setdefault(name, Local(value.type)))
        local = self.locals[name]
        if (kind := self.join(local.kind, value.type, f"`{name}`")) != local.kind:
            local.kind = kind
            raise Restart
        parts = value.parts if isinstance(value, Array) else [self.convert(value, part_types(kind)[0])]
        for variable, part in zip(local.parts, parts, strict=True):
            self.f.assign(variable, part)
        if local.flag:
            self.f.assign(local.flag, True)
        if self.bound is not None:
            self.bound.add(name)

    def read(self, name: str) -> Object:
        local = self.locals.get(name) or self.refuse(f"`{name}` is read before anything has given it a type")
        if self.bound is not None and name not in self.bound:
            if not local.flag:
                local.has_flag = True
                raise Restart
            message = f"cannot access local variable '{name}' where it is not associated with a value"
            self.raise_if(self.f.op("xor", self.f.read(local.flag), True), UnboundLocalError, message)
        return assemble(local.kind, [self.f.read(variable) for variable in local.parts])

    def fork(self) -> set[str] | None:
        return None if self.bound is None else set(self.bound)

    def merge(self, *paths: set[str] | None) -> None:
        reached = [path for path in paths if path is not None]
        self.bound = set.intersection(*reached) if reached else None

    # Statements

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self.bound is not None:
                self.locate(statement)
                self.statement(statement)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.Expr(ast.Call() as call):
                self.call(call)
            case ast.Expr(value):
                self.evaluate(value)
            case ast.Assign([ast.Tuple(targets)], source):
                values = self.members(source)
                if len(values) != len(targets):
                    self.refuse(f"{len(values)} values cannot be unpacked into {len(targets)}")
                for target, each in zip(targets, values, strict=True):
                    self.store(target, each)
            case ast.Assign(targets, source):
                result = self.evaluate(source)
                for target in targets:
                    self.store(target, result)
            case ast.AnnAssign(target, _, ast.expr() as source):
                self.store(target, self.evaluate(source))
            case ast.AugAssign(ast.Name(name) as target, operation, source):
                self.assign(name, self.binary(operation, self.scalar(target), self.scalar(source), source))
            case ast.AugAssign(ast.Subscript(subject, index), operation, source):
                array = self.array(subject)
                address = self.address(array, index)
                old = self.load_element(array, address)
                self.store_element(array, address, self.binary(operation, old, self.scalar(source), source))
            case ast.Return(returned):
                is_none = returned is None or self.constant(returned) is None
                self.leave(self.scalar(returned) if returned and not is_none else None)
            case ast.If(test, body, otherwise):
                self.choose(self.truth(test), lambda: self.block(body), lambda: self.block(otherwise))
            case ast.While(test, body, []):
                self.f.begin_loop()
                is_endless = self.constant(test) in (True, 1)
                if not is_endless:
                    self.f.break_unless(self.truth(test))
                self.loop(body, None if is_endless else self.fork())
            case ast.For(ast.Name(name), ast.Call(callee, args, []), body, []) if self.constant(callee) is range:
                before = self.fork()
                self.assign(name, self.begin_range(args))
                self.loop(body, before)
            case ast.For():
                self.refuse("only a `for` over `range`, with no `else`, is supported")
            case ast.Break():
                self.breaks[-1].append(self.bound)
                self.f.break_loop()
                self.bound = None
            case ast.Continue():
                self.f.continue_loop()
                self.bound = None
            case ast.Raise(None) if self.caught:
                self.f.rethrow(self.caught[-1])
                self.bound = None
            case ast.Raise(ast.expr() as error, None):
                callee, args = (error.func, error.args) if isinstance(error, ast.Call) else (error, [])
                self.f.throw(throw_name(self.exception_class(self.constant(callee)), *map(self.literal, args)))
                self.bound = None
            case ast.Assert(test, message):
                with self.f.if_(self.f.op("xor", self.truth(test), True)):
                    self.f.throw(throw_name(AssertionError, *([self.literal(message)] if message else [])))
            case ast.Try():
                self.guarded(node)
            case _:
                self.refuse(f"this statement ({type(node).__name__}) is not supported")

    def store(self, target: ast.expr, value: Object) -> None:
        match target:
            case ast.Name(name):
                self.assign(name, value)
            case ast.Subscript(subject, index) if isinstance(value, Value):
                array = self.array(subject)
                self.store_element(array, self.address(array, index), value)
            case _:
                self.refuse("only a variable or an element can be assigned")

    def leave(self, value: Value | None) -> None:
        known, found = self.instance.result, irc.void if value is None else value.type
        if self.is_kernel and value is not None:
            self.refuse("a kernel cannot return a value")
        result = found if known is None else part_types(self.join(known, found, "the result"))[0]
        if result != known:
            if self.is_overlay:
                self.refuse(f"the function that this replaces returns {known}")
            self.instance.result = result
            if known is not None:
                raise Restart
            self.f.returns(result)
        self.f.ret(None if value is None else self.convert(value, result))
        self.bound = None

    def choose(self, condition: Value, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        before = self.fork()
        self.f.begin_if(condition)
        then()
        after, self.bound = self.bound, before
        self.f.begin_else()
        otherwise()
        self.f.end_if()
        self.merge(after, self.bound)

    def loop(self, body: list[ast.stmt], on_exit: set[str] | None) -> None:
        self.breaks.append([on_exit])
        self.block(body)
        self.f.end_loop()
        self.merge(*self.breaks.pop())

    def begin_range(self, args: list[ast.expr]) -> Value:
        f, values = self.f, [self.integer(argument) for argument in args]
        if not 1 <= len(values) <= 3:
            self.refuse("`range` takes one, two or three arguments")
        start, end = (f.constant(i64, 0), values[0]) if len(values) == 1 else values[:2]
        known = self.constant(args[2]) if len(args) == 3 else 1
        if isinstance(known, int) and known != 0:
            return f.begin_for(start, end, int(known))
        step = values[2]
        self.raise_if(f.op("eq", step, 0), ValueError, "range() arg 3 must not be zero")
        rises = f.op("sgt", step, 0)
        low, high = f.op("select", rises, start, end), f.op("select", rises, end, start)
        steps = f.op("udiv", f.op("sub", f.op("sub", high, low), 1), f.op("smax", step, f.op("sub", 0, step)))
        count = f.op("select", f.op("slt", low, high), f.op("add", steps, 1), 0)
        return f.op("add", start, f.op("mul", f.begin_for(0, count), step))

    def exception_class(self, kind: object) -> type[BaseException]:
        return (
            kind
            if isinstance(kind, type) and issubclass(kind, BaseException)
            else self.refuse("this is no exception class")
        )

    def guarded(self, node: ast.Try) -> None:
        if node.orelse or any(handler.name for handler in node.handlers):
            self.refuse("`else` and `as` are not supported in a `try`")
        before = self.fork()
        if node.finalbody:
            self.f.begin_try()
        if node.handlers:
            self.f.begin_try()
        self.block(node.body)
        if node.handlers:
            after_body, self.bound = self.bound, None if before is None else set(before)
            self.caught.append(self.f.begin_catch())
            self.handle(node.handlers)
            self.caught.pop()
            self.f.end_try()
            self.merge(after_body, self.bound)
        if node.finalbody:
            after = self.bound
            for _ in self.f.finally_():
                self.bound = None if before is None else set(before)
                self.block(node.finalbody)
            self.bound = None if after is None or self.bound is None else after | self.bound

    def handle(self, handlers: list[ast.ExceptHandler]) -> None:
        if not handlers:
            self.f.rethrow(self.caught[-1])
            self.bound = None
            return
        wanted = handlers[0].type
        if wanted is None:
            return self.block(handlers[0].body)
        listed = wanted.elts if isinstance(wanted, ast.Tuple) else [wanted]
        classes = tuple(self.exception_class(self.constant(each)) for each in listed)
        # All that the body may raise has a name by now, since its callees are defined.
        names = [name for (kind, _), name in _throws.items() if issubclass(kind, classes)]
        tests = [self.f.matches(self.caught[-1], name) for name in names]
        fits = functools.reduce(functools.partial(self.f.op, "or"), tests, self.f.constant(bool_, False))
        self.choose(fits, lambda: self.block(handlers[0].body), lambda: self.handle(handlers[1:]))

    # Expressions

    def constant(self, node: ast.expr) -> object:
        """The value of a literal, or of a global or an attribute of a module as it is now. Otherwise, `NOT_CONSTANT`."""
        code = self.function.__code__
        match node:
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), operand) if isinstance(number := self.constant(operand), int | float):
                return -number
            case ast.Name(name) if name in code.co_freevars:
                return (self.function.__closure__ or ())[code.co_freevars.index(name)].cell_contents
            case ast.Name(name) if name not in code.co_varnames:
                return self.function.__globals__.get(name, getattr(builtins, name, NOT_CONSTANT))
            case ast.Attribute(subject, name) if inspect.ismodule(module := self.constant(subject)):
                return getattr(module, name, NOT_CONSTANT)
        return NOT_CONSTANT

    def literal(self, node: ast.expr) -> object:
        value = self.constant(node)
        return value if isinstance(value, str | int | float) else self.refuse("this must be a constant")

    def from_python(self, value: object) -> Value:
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            self.refuse("this integer needs more than 64 bits")
        if isinstance(value, bool | int | float):
            return self.f.constant(bool_ if isinstance(value, bool) else i64 if isinstance(value, int) else f64, value)
        self.refuse(f"a value of type {type(value).__name__} is not supported")

    def evaluate(self, node: ast.expr) -> Object:
        outer = self.node
        self.locate(node)
        value = self.expression(node)
        self.locate(outer)
        return value

    def scalar(self, node: ast.expr) -> Value:
        value = self.evaluate(node)
        return value if isinstance(value, Value) else self.refuse("a number is needed here, and not an array")

    def array(self, node: ast.expr) -> Array:
        value = self.evaluate(node)
        return value if isinstance(value, Array) else self.refuse("an array is needed here")

    def integer(self, node: ast.expr) -> Value:
        value = self.scalar(node)
        return self.convert(value, i64) if value.type != f64 else self.refuse("an integer is needed here")

    def truth(self, node: ast.expr) -> Value:
        if isinstance(node, ast.BoolOp):
            return self.short_circuit(node, self.truth)
        return self.convert(self.scalar(node), bool_)

    def members(self, node: ast.expr) -> Sequence[Object]:
        match node:
            case ast.Tuple(members):
                return [self.evaluate(member) for member in members]
            case ast.Attribute(subject, "shape"):
                return self.array(subject).shape
        self.refuse("only a tuple or a shape can be unpacked")

    def expression(self, node: ast.expr) -> Object:
        f = self.f
        if (known := self.constant(node)) is not NOT_CONSTANT:
            return self.from_python(known)
        match node:
            case ast.Name(name):
                return self.read(name)
            case ast.BinOp(left, operation, right):
                return self.binary(operation, self.scalar(left), self.scalar(right), right)
            case ast.UnaryOp(ast.Not(), operand):
                return f.op("xor", self.truth(operand), True)
            case ast.UnaryOp(ast.Invert(), operand):
                return f.op("xor", self.integer(operand), -1)
            case ast.UnaryOp(sign, operand):
                (value,) = self.unify(self.scalar(operand))
                negated = f.op("fneg", value) if value.type == f64 else f.op("sub", 0, value)
                return negated if isinstance(sign, ast.USub) else value
            case ast.BoolOp():
                return self.short_circuit(node, self.scalar)
            case ast.Compare(left, tests, rights):
                return self.chain(self.scalar(left), list(zip(tests, rights, strict=True)))
            case ast.IfExp(test, then, otherwise):
                return self.either(
                    node, self.truth(test), lambda: self.evaluate(then), lambda: self.evaluate(otherwise)
                )
            case ast.Subscript(ast.Attribute(subject, "shape"), index):
                shape, axis = self.array(subject).shape, self.constant(index)
                if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
                    self.refuse("this must be a constant, and one of the array's axes")
                return shape[axis]
            case ast.Subscript(subject, index):
                array = self.array(subject)
                return self.load_element(array, self.address(array, index))
            case ast.Attribute(subject, "size"):
                return functools.reduce(functools.partial(f.op, "mul"), self.array(subject).shape)
            case ast.Call():
                return self.call(node) or self.refuse("this call gives no value")
        self.refuse(f"this expression ({type(node).__name__}) is not supported")

    def either(
        self, key: ast.AST, condition: Value, then: Callable[[], Object], otherwise: Callable[[], Object]
    ) -> Object:
        """One of two values, by way of a variable that only this expression has."""
        name = f"choice.{id(key)}"
        self.choose(condition, lambda: self.assign(name, then()), lambda: self.assign(name, otherwise()))
        return self.read(name)

    def short_circuit(self, node: ast.BoolOp, operand: Callable[[ast.expr], Value], position: int = 0) -> Value:
        first = operand(node.values[position])
        if position + 1 == len(node.values):
            return first
        ways = [lambda: self.short_circuit(node, operand, position + 1), lambda: first]
        then, otherwise = ways if isinstance(node.op, ast.And) else reversed(ways)
        return parts_of(self.either(node.values[position], self.convert(first, bool_), then, otherwise))[0]

    def chain(self, left: Value, rest: list[tuple[ast.cmpop, ast.expr]]) -> Value:
        (test, node), *later = rest
        right = self.scalar(node)
        holds = self.compare(
            COMPARISONS.get(type(test)) or self.refuse("this comparison is not supported"), left, right
        )
        return (
            parts_of(self.either(node, holds, lambda: self.chain(right, later), lambda: holds))[0] if later else holds
        )

    # Numbers

    def convert(self, value: Value, to: irc.Type) -> Value:
        """Gives the truth of a number, or widens it."""
        if value.type == to:
            return value
        if to == bool_:
            return self.f.op("fne" if value.type == f64 else "ne", value, 0)
        integer = self.f.cast("zext", value, i64) if value.type == bool_ else value
        return integer if to == i64 else self.f.cast("sitofp", integer, f64)

    def unify(self, *values: Value) -> list[Value]:
        common = f64 if any(value.type == f64 for value in values) else i64
        return [self.convert(value, common) for value in values]

    def compare(self, test: str, left: Value, right: Value) -> Value:
        f, (a, b) = self.f, self.unify(left, right)
        on_integers = test if test in ("eq", "ne") else f"s{test}"
        if a.type == i64:
            return f.op(on_integers, a, b)
        rounded = f.op(f"f{test}", a, b)
        if i64 not in (left.type, right.type):
            return rounded
        # Python compares an integer with a float exactly. Rounding can only have made the two seem equal.
        x, y = (side if side.type == i64 else f.cast("fptosi", side, i64) for side in (left, right))
        is_beyond = f.op("fge", a, 2.0**63)
        beyond = f.op(on_integers, *((0, 1) if left.type == i64 else (1, 0)))
        return f.op("select", f.op("feq", a, b), f.op("select", is_beyond, beyond, f.op(on_integers, x, y)), rounded)

    def binary(self, operation: ast.operator, left: Value, right: Value, right_node: ast.expr) -> Value:
        f, kind, (a, b) = self.f, type(operation), self.unify(left, right)
        is_float = a.type == f64
        if kind in ARITHMETIC:
            return f.op(("f" if is_float else "") + ARITHMETIC[kind], a, b)
        if kind in (ast.Div, ast.FloorDiv, ast.Mod):
            self.raise_if(f.op("feq" if is_float else "eq", b, 0), ZeroDivisionError, "division by zero")
            if kind is ast.Div:
                return f.op("fdiv", self.convert(a, f64), self.convert(b, f64))
            quotient, remainder = self.divide_floats(a, b) if is_float else self.divide(a, b, self.constant(right_node))
            return quotient if kind is ast.FloorDiv else remainder
        if kind is ast.Pow:
            return self.power(a, b, self.constant(right_node))
        if is_float or kind is ast.MatMult:
            self.refuse("this operator is not supported on these operands")
        if kind in BITWISE:
            return f.op(BITWISE[kind], left, right) if left.type == right.type else f.op(BITWISE[kind], a, b)
        self.raise_if(f.op("slt", b, 0), ValueError, "negative shift count")
        if kind is ast.RShift:
            return f.op("ashr", a, f.op("smin", b, 63))
        return f.op("select", f.op("slt", b, 64), f.op("shl", a, b), 0)

    def divide(self, a: Value, b: Value, known: object) -> tuple[Value, Value]:
        """Python rounds the quotient down, and irc towards zero."""
        f = self.f
        if isinstance(known, int) and known > 0 and known.bit_count() == 1:
            return f.op("ashr", a, known.bit_length() - 1), f.op("and", a, known - 1)
        # The least integer over -1 would throw, and here it wraps around as a product does.
        negates = f.op("eq", b, -1)
        divisor = f.op("select", negates, 1, b)
        quotient, remainder = f.op("sdiv", a, divisor), f.op("srem", a, divisor)
        is_off = f.op("and", f.op("ne", remainder, 0), f.op("slt", f.op("xor", remainder, b), 0))
        quotient = f.op("select", negates, f.op("sub", 0, a), f.op("sub", quotient, f.cast("zext", is_off, i64)))
        return quotient, f.op("select", is_off, f.op("add", remainder, b), remainder)

    def divide_floats(self, a: Value, b: Value) -> tuple[Value, Value]:
        """The remainder is exact, so the quotient is derived from it. A zero keeps the sign that it would have had."""
        f = self.f
        rest = f.op("fmod", a, b)
        is_off = f.op("and", f.op("fne", rest, 0), f.op("ne", f.op("flt", b, 0), f.op("flt", rest, 0)))
        remainder = f.op("copysign", f.op("select", is_off, f.op("fadd", rest, b), rest), b)
        quotient = f.op("fsub", f.op("fdiv", f.op("fsub", a, rest), b), self.convert(is_off, f64))
        below = f.op("floor", quotient)
        nearest = f.op("fadd", below, self.convert(f.op("fgt", f.op("fsub", quotient, below), 0.5), f64))
        return f.op(
            "select", f.op("feq", quotient, 0), f.op("copysign", quotient, f.op("fdiv", a, b)), nearest
        ), remainder

    def power(self, a: Value, b: Value, known: object) -> Value:
        f = self.f
        if a.type == i64 and not isinstance(known, int):
            self.refuse("an integer's exponent must be a constant, since its sign decides the result's type")
        if a.type == i64 and isinstance(known, int) and known >= 0:
            result = f.constant(i64, 1)
            for bit in f"{known:b}":
                result = f.op("mul", f.op("mul", result, result), a if bit == "1" else 1)
            return result
        a, b = self.convert(a, f64), self.convert(b, f64)
        if known == 2:
            return self.checked(f.op("fmul", a, a), [a])
        is_pole = f.op("and", f.op("feq", a, 0), f.op("flt", b, 0))
        self.raise_if(is_pole, ZeroDivisionError, "0.0 cannot be raised to a negative power")
        return self.checked(f.call("math.pow", a, b, result=f64), [a, b])

    def is_finite(self, value: Value) -> Value:
        return self.f.op("flt", self.f.op("fabs", value), math.inf)

    def checked(self, result: Value, args: list[Value], has_poles: bool = False) -> Value:
        """Python raises if numbers give a NaN, or if finite ones give an infinity."""
        f = self.f
        both = functools.partial(f.op, "and")
        with f.if_(f.op("xor", self.is_finite(result), True)):
            is_nan = f.op("fne", result, result)
            self.raise_if(
                functools.reduce(both, [f.op("feq", x, x) for x in args], is_nan), ValueError, "math domain error"
            )
            overflows = functools.reduce(both, map(self.is_finite, args), f.op("xor", is_nan, True))
            self.raise_if(
                overflows, *((ValueError, "math domain error") if has_poles else (OverflowError, "math range error"))
            )
        return result

    def to_integer(self, value: Value) -> Value:
        f = self.f
        if value.type != f64:
            return self.convert(value, i64)
        with f.if_(f.op("xor", f.op("and", f.op("fge", value, -(2.0**63)), f.op("flt", value, 2.0**63)), True)):
            self.raise_if(f.op("fne", value, value), ValueError, "cannot convert float NaN to integer")
            f.throw(throw_name(OverflowError, "cannot convert float to a 64-bit integer"))
        return f.cast("fptosi", value, i64)

    # Arrays

    def address(self, array: Array, index: ast.expr) -> Value:
        f, nodes = self.f, index.elts if isinstance(index, ast.Tuple) else [index]
        if len(nodes) != array.type.dimensions:
            self.refuse(f"this array takes {array.type.dimensions} indices")
        if any(isinstance(node, ast.Slice) for node in nodes):
            self.refuse("slices are not supported")
        indices = []
        for given, length in zip([self.integer(node) for node in nodes], array.shape, strict=True):
            wrapped = f.op("select", f.op("slt", given, 0), f.op("add", given, length), given)
            self.raise_if(f.op("uge", wrapped, length), IndexError, "index out of bounds")
            indices.append(wrapped)
        address = array.parts[0]
        if not array.type.is_contiguous:
            for position, stride in zip(indices, array.parts[-len(indices) :], strict=True):
                address = f.offset(address, irc.i8, f.op("mul", position, stride))
            return address
        if len(indices) == 2:
            address = f.offset(address, array.type.element, f.op("mul", indices[0], array.shape[1]), inbounds=True)
        return f.offset(address, array.type.element, indices[-1], inbounds=True)

    def load_element(self, array: Array, address: Value) -> Value:
        value = self.f.load(array.type.element, address)
        if value.type in SCALARS:
            return value
        return self.f.cast("fpext", value, f64) if value.type == irc.f32 else self.f.cast("sext", value, i64)

    def as_element(self, array: Array, value: Value) -> Value:
        f, element = self.f, array.type.element
        if not array.type.is_writable:
            self.raise_if(True, ValueError, "assignment destination is read-only")
        if element in (bool_, f64):
            return self.convert(value, element)
        if element == irc.f32:
            return f.cast("fptrunc", self.convert(value, f64), element)
        return self.to_integer(value) if element == i64 else f.cast("trunc", self.to_integer(value), element)

    def store_element(self, array: Array, address: Value, value: Value) -> None:
        self.f.store(address, self.as_element(array, value))

    # Calls

    def call(self, node: ast.Call) -> Value | None:
        f, callee = self.f, self.constant(node.func)
        if node.keywords:
            self.refuse("keyword arguments are not supported in compiled code")
        if isinstance(callee, Jitted) and not callee.is_kernel:
            return self.call_jitted(callee, [self.evaluate(argument) for argument in node.args])
        match node.args:
            case [subject] if callee is len:
                return self.array(subject).shape[0]
            case [] if callee is barrier:
                f.barrier()
                return None
            case [] | [ast.Constant(0 | 1 | 2)] if callee is global_id:
                return f.global_id(AXES[int(ast.literal_eval(node.args[0])) if node.args else 0])
            case [subject, index, term] if callee is atomic_add:
                array = self.array(subject)
                f.atomic("atomic_add", self.address(array, index), self.as_element(array, self.scalar(term)))
                return None
        name = getattr(callee, "__name__", "")
        if callee is getattr(math, name, None):
            return self.call_math(name, [self.scalar(argument) for argument in node.args])
        if callee in (abs, min, max, int, float, bool, round):
            return self.call_builtin(name, [self.scalar(argument) for argument in node.args])
        self.refuse(f"`{ast.unparse(node.func)}` cannot be called from compiled code")

    def call_jitted(self, callee: Jitted, args: list[Object]) -> Value | None:
        parameters = list(callee.signature.parameters.values())
        omitted = parameters[len(args) :]
        if len(args) > len(parameters) or any(parameter.default is parameter.empty for parameter in omitted):
            self.refuse(f"`{callee.py_func.__name__}` takes {len(parameters)} arguments")
        args += [self.from_python(parameter.default) for parameter in omitted]
        kinds = tuple(argument.type for argument in args)
        instance = callee.instances.get(kinds)
        if instance is None:
            raise Restart(lambda: callee.define(kinds))
        if instance is not self.instance and not instance.is_defined:
            self.refuse("functions that call each other in a circle are not supported")
        if instance.result is None:
            # A recursive call comes before the first `return`. If any returns a value, it is at least a `bool`.
            returns = [each.value for each in ast.walk(self.tree) if isinstance(each, ast.Return)]
            instance.result = bool_ if instance is self.instance and any(returns) else irc.void
            self.f.returns(self.instance.result or irc.void)
        value = self.f.call(
            instance.name, *(part for argument in args for part in parts_of(argument)), result=instance.result
        )
        return None if instance.result == irc.void else value

    def call_builtin(self, name: str, args: list[Value]) -> Value:
        f = self.f
        match name, args:
            case "int", [value]:
                return self.to_integer(value)
            case "round", [value]:
                return self.to_integer(f.op("rint", value) if value.type == f64 else value)
            case "float" | "bool", [value]:
                return self.convert(value, f64 if name == "float" else bool_)
            case "abs", [value]:
                (value,) = self.unify(value)
                return f.op("fabs", value) if value.type == f64 else f.op("smax", value, f.op("sub", 0, value))
            case "min" | "max", [_, _, *_]:
                best, *others = args if len({value.type for value in args}) == 1 else self.unify(*args)
                for other in others:
                    best = f.op("select", self.compare("lt" if name == "min" else "gt", other, best), other, best)
                return best
        self.refuse(f"`{name}` is not supported with {len(args)} arguments")

    def call_math(self, name: str, given: list[Value]) -> Value:
        f, args = self.f, [self.convert(value, f64) for value in given]
        match name, args:
            case "floor" | "ceil" | "trunc", [x]:
                is_whole = given[0].type != f64
                return self.to_integer(given[0] if is_whole else x if name == "trunc" else f.op(name, x))
            case "sqrt", [x]:
                self.raise_if(f.op("flt", x, 0), ValueError, "math domain error")
                return f.op("sqrt", x)
            case "fabs", [x]:
                return f.op("fabs", x)
            case "isnan", [x]:
                return f.op("fne", x, x)
            case "isinf", [x]:
                return f.op("feq", f.op("fabs", x), math.inf)
            case "isfinite", [x]:
                return self.is_finite(x)
        if name not in MATH.split() or len(args) != (2 if name in ("pow", "atan2", "hypot", "copysign") else 1):
            self.refuse(f"`math.{name}` is not supported with {len(args)} arguments")
        if name == "pow":
            self.raise_if(
                f.op("and", f.op("feq", args[0], 0), f.op("flt", args[1], 0)), ValueError, "math domain error"
            )
        return self.checked(f.call(f"math.{name}", *args, result=f64), args, has_poles=name.startswith("log"))
