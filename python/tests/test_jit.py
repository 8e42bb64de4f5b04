"""The example agrees with CPython, on results and on exceptions."""

import itertools
import math

import numpy as np
import pytest
import samples
from jit import Unsupported, atomic_add, barrier, compiler, global_id, jit, kernel

INTEGERS = [0, 1, -1, 2, 7, -7, 63, 2**53 + 1]
FLOATS = [0.0, -0.0, 0.1, -2.5, 3.0, 2.0**53, 2.0**63, 1e308, math.inf, -math.inf, math.nan]


def outcome(function, *args):
    try:
        return repr(function(*args))
    except (ArithmeticError, LookupError, ValueError, NameError) as error:
        return type(error)


def agree(function, *domains):
    compiled = jit(function)
    for args in itertools.product(*domains):
        assert outcome(compiled, *args) == outcome(function, *args), args


@pytest.mark.parametrize(("function", "args"), samples.cases(10), ids=lambda value: getattr(value, "__name__", ""))
def test_samples_in_both_tiers(function, args):
    compiled, wanted = jit(function), samples.fresh(args)
    expected = function(*wanted)
    for _ in range(2):
        found = samples.fresh(args)
        assert compiled(*found) == (expected and pytest.approx(expected, rel=1e-14))
        for own, theirs in zip(found, wanted, strict=True):
            np.testing.assert_array_equal(own, theirs)
        compiler.wait_for_tiers()


def test_division_and_comparison():
    def quotient(a, b):
        return a // b

    def remainder(a, b):
        return a % b

    def by_constants(a):
        return a // 4 + a % 8 - a // -3 + a % 5

    def order(a, b):
        return (a < b) + 2 * (a == b) + 4 * (a >= b) + 8 * (0 < a <= b)

    def truncate(a):
        return int(a) + math.floor(a) + round(a)

    for function in (quotient, remainder, order):
        agree(function, INTEGERS + FLOATS + [True], INTEGERS + FLOATS)
    agree(order, [2**63 - 1, 2.0**63], [2**63 - 1, 2.0**63])
    agree(by_constants, INTEGERS)
    agree(truncate, [2.5, -2.5, 3.5, 7, math.nan, math.inf])


def test_math_raises_as_python_does():
    def classify(which, x):
        y = math.sqrt(x) if which == 0 else math.log(x) if which == 1 else math.exp(x) if which == 2 else math.sin(x)
        return math.isnan(y) + 2 * math.isinf(y) + 4 * (y > 0.5)

    def powers(x):
        return x**2 + x**-1

    agree(classify, range(4), FLOATS)
    agree(powers, [0, 2, -4, 0.0, 0.5, 1e308])


def test_ranges_and_variables():
    def walk(start, end, step):
        digest = 0
        for i in range(start, end, step):
            if i == 5:
                continue
            if i < -6:
                break
            digest = digest * 3 + i
        for i in range(end, start, -3):
            digest -= i
        return digest + i

    def mixed(n):
        x = 1
        while n > 0 and x < 100:
            x, n = x * 1.5, n - 1
        return x

    agree(walk, [0, -9, 8], [0, 9, -9], [1, 2, -4, 0])
    assert repr(jit(mixed)(0)) == "1.0" and jit(mixed)(2) == 2.25


def test_indices_and_views():
    def at(a, i, j):
        return float(a[i, j])

    def clear(a):
        a[-1] = 0
        return len(a)

    matrix, frozen = np.arange(12, dtype=np.int32).reshape(3, 4), np.ones(2)
    frozen.flags.writeable = False
    agree(at, [matrix, matrix.T, matrix[::-1, 1::2], matrix.astype(np.float32)], range(-5, 5), range(-5, 5))
    agree(clear, [np.ones(3), np.ones(0), frozen])


@jit
def factorial(n):
    if n < 0:
        raise KeyError("negative")
    return n * factorial(n - 1) if n > 1 else 1


def test_handlers_and_calls():
    def guarded(log, a, b):
        for i in range(3):
            try:
                try:
                    if a == i:
                        continue
                    log[0] += factorial(a) // b + log[b]
                except ZeroDivisionError:
                    return -1
                except LookupError:
                    log[1] += 1
                    if a < 0:
                        raise
            finally:
                log[2] += 1
        return 0

    compiled = jit(guarded)
    for a, b in itertools.product([-1, 1, 5], [0, 1, 7]):
        own, theirs = np.zeros(3, np.int64), np.zeros(3, np.int64)
        assert outcome(compiled, own, a, b) == outcome(guarded, theirs, a, b)
        assert own.tolist() == theirs.tolist()
    assert factorial(20) == math.factorial(20)
    with pytest.raises(KeyError, match="negative") as raised:
        factorial(-1)
    assert 'raise KeyError("negative")' in raised.value.__notes__[0]


def test_kernels_use_overlays():
    @jit
    def side():
        return 1

    @side.overlay
    def _():
        return 2

    @kernel
    def reverse(source, staged, result, count):
        i = global_id()
        staged[i] = source[i] * side()
        barrier()
        result[i] = staged[-1 - i]
        atomic_add(count, 0, 1)

    source, staged, result, count = np.arange(8.0), np.zeros(8), np.zeros(8), np.zeros(1, np.int64)
    reverse[1, 8](source, staged, result, count)
    assert (side(), result.tolist(), count[0]) == (1, (2 * source[::-1]).tolist(), 8)
    with pytest.raises(IndexError):
        reverse[1, 9](source, staged, result, count)


def test_refusals_show_the_line():
    def with_list(n):
        squares = [n * n]
        return squares[0]

    def two_types(a):
        a = len(a)
        return a

    with pytest.raises(Unsupported, match=r"test_jit.py:\d+:19: .*List.*\n +squares = \[n \* n\]"):
        jit(with_list)(1)
    with pytest.raises(Unsupported, match="`a` would need two types"):
        jit(two_types)(np.zeros(1))
    with pytest.raises(TypeError, match="cannot take a str"):
        jit(with_list)("text")
