#!/usr/bin/env python3
"""Computes the constants and the polynomials of the math library, and prints ir/src/library/coefficients.rs.

Each polynomial has the least weighted error on its interval, by the Remez exchange on a fine grid. Its coefficients are rounded one
at a time, lowest first, and the others are fitted again to make up for that. It needs mpmath.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import mpmath as mp  # type: ignore[import-untyped]

mp.mp.prec = 400
Real: TypeAlias = Any
Function: TypeAlias = Callable[[Real], Real]
SINGLE, DOUBLE = 24, 53
GRID_POINTS = 400


def rounded(number: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +mp.mpf(number)


@dataclass
class Point:
    x: Real
    target: Real
    weight: Real


def extrema(errors: list[Real], count: int) -> list[int]:
    """The positions of the `count` largest errors that alternate in sign, or of as many as there are."""
    found: list[int] = []
    for at, error in enumerate(errors):
        if not found or (error > 0) != (errors[found[-1]] > 0):
            found.append(at)
        elif abs(error) > abs(errors[found[-1]]):
            found[-1] = at
    while len(found) > count:
        sizes = [abs(errors[at]) for at in found]
        least = sizes.index(min(sizes))
        if len(found) == count + 1 or least in (0, len(found) - 1):
            found.pop(0 if sizes[0] < sizes[-1] else -1)
        else:
            # Its smaller neighbour goes with it, so that the signs still alternate.
            first = least - 1 if sizes[least - 1] < sizes[least + 1] else least
            del found[first : first + 2]
    return found


def remez(points: list[Point], terms: int) -> list[Real]:
    reference = [round(k * (len(points) - 1) / terms) for k in range(terms + 1)]
    best: tuple[Real, list[Real]] = (mp.inf, [])
    for _ in range(30):
        chosen = [points[at] for at in reference]
        rows = [[p.x**power for power in range(terms)] + [(-1) ** k / p.weight] for k, p in enumerate(chosen)]
        *coefficients, level = mp.lu_solve(mp.matrix(rows), mp.matrix([p.target for p in chosen]))
        errors = [(mp.polyval(coefficients[::-1], p.x) - p.target) * p.weight for p in points]
        worst = max(map(abs, errors))
        best = min(best, (worst, coefficients))
        reference = extrema(errors, terms + 1)
        if len(reference) <= terms or worst < 1.02 * abs(level):
            break
    return best[1]


def fit(function: Function, weight: Function, low: Real, high: Real, terms: int, bits: int) -> tuple[list[Real], Real]:
    """The coefficients, lowest first, and the largest weighted error."""
    cosines = (mp.cos(mp.pi * (k + 0.5) / GRID_POINTS) for k in range(GRID_POINTS))
    grid = [(low + high) / 2 - (high - low) / 2 * cosine for cosine in cosines]
    points = [Point(x, function(x), abs(weight(x))) for x in grid]
    coefficients = []
    for left in range(terms, 0, -1):
        first = rounded(remez(points, left)[0], bits)
        coefficients.append(first)
        points = [Point(p.x, (p.target - first) / p.x, p.weight * abs(p.x)) for p in points]
    return coefficients, max(abs(p.target) * p.weight for p in points)


def table(name: str, doc: str, single: list[Real], double: list[Real]) -> str:
    def field(label: str, numbers: list[Real]) -> str:
        return f"    {label}: &[\n" + "".join(f"        {float(number)!r},\n" for number in numbers) + "    ],\n"

    fields = "".join(
        field(label, numbers) if numbers else f"    {label}: &[],\n"
        for label, numbers in (("single", single), ("double", double))
    )
    return f"/// {doc}\npub(super) const {name}: Table = Table {{\n{fields}}};\n"


def pieces(name: str, doc: str, number: Real, single: list[int], double: list[int]) -> str:
    """A constant as a sum of floats that have these numbers of bits."""

    def split(widths: list[int]) -> list[Real]:
        parts: list[Real] = []
        for bits in widths:
            parts.append(rounded(number - sum(parts), bits))
        return parts

    return table(name, doc, split(single), split(double))


def halves(name: str, doc: str, number: Real) -> str:
    return pieces(name, f"{doc}, with half the bits in its first part.", number, [12, SINGLE], [26, DOUBLE])


def polynomial(
    name: str, doc: str, function: Function, weight: Function, low: Real, highs: Real, terms: tuple[int, int]
) -> str:
    """`terms` has the number of terms for f32 and for f64, and `highs` may have an end for each too."""
    ends = highs if isinstance(highs, tuple) else (highs, highs)
    fits = [
        fit(function, weight, mp.mpf(low), mp.mpf(high), count, bits) if count else ([], 0)
        for count, high, bits in zip(terms, ends, (SINGLE, DOUBLE), strict=True)
    ]
    errors = " and ".join(f"2^{float(mp.log(error, 2)):.1f}" for _, error in fits if error)
    return table(name, f"`{doc}`. The weighted error is {errors}.", fits[0][0], fits[1][0])


def of_root(function: Function) -> Function:
    """A function of x as one of z, which is the square of x."""
    return lambda z: function(mp.sqrt(z))


def in_square(name: str, doc: str, function: Function, weight: Function, high: Real, terms: tuple[int, int]) -> str:
    return polynomial(name, f"{doc}`, in `x²", of_root(function), of_root(weight), 0, mp.mpf(high) ** 2, terms)


def constants() -> Iterator[str]:
    exact = "whose first part times any exponent is exact."
    yield pieces("LN_2", f"ln 2, {exact}", mp.ln2, [15, SINGLE], [41, DOUBLE])
    yield pieces("LOG10_2", f"log₁₀ 2, {exact}", mp.log10(2), [15, SINGLE], [41, DOUBLE])
    yield pieces("QUARTER_PI", "π/4, whose first part times 3 is exact.", mp.pi / 4, [21, SINGLE], [50, DOUBLE])
    yield pieces("HALF_PI_PIECES", "π/2 in four parts.", mp.pi / 2, [], [33, 33, 33, DOUBLE])
    yield pieces("HALF_PI_TWO_PIECES", "π/2 in two parts.", mp.pi / 2, [12, SINGLE], [33, DOUBLE])
    yield halves("HALF_PI_SHORT", "π/2", mp.pi / 2)
    yield halves("LN_2_SHORT", "ln 2", mp.ln2)
    yield halves("LOG2_E", "log₂ e", 1 / mp.ln2)
    yield halves("LOG10_E", "log₁₀ e", 1 / mp.ln10)
    yield halves("ONE_TWELFTH", "1/12", mp.mpf(1) / 12)
    yield halves("MINUS_ONE_SIXTH", "-1/6", mp.mpf(-1) / 6)
    with mp.workprec(1400):
        bits = int(mp.floor(2 / mp.pi * 2 ** (64 * 19)))
    words = "".join(f"    0x{(bits >> 64 * (19 - at)) % 2**64:016x},\n" for at in range(20))
    doc = "/// The bits of 2/π, after 64 zeros that stand for those before the point."
    yield f"{doc}\npub(super) const TWO_OVER_PI: [u64; 20] = [\n{words}];\n"


def exponentials() -> Iterator[str]:
    end = mp.ln2 / 2 + 0.001

    def exp(x: Real) -> Real:
        return (mp.expm1(x) - x) / x**2

    yield polynomial("EXP", "(e^x - 1 - x) / x²", exp, lambda x: x * x, -end, end, (5, 10))
    yield polynomial(
        "EXPM1", "(e^x - 1 - x - x²/2) / x³", lambda x: (exp(x) - 0.5) / x, lambda x: x * x, -end, end, (5, 10)
    )
    for name, terms in (("POW_EXP2", (0, 7)), ("FAST_EXP2", (6, 0))):
        yield polynomial(name, "2^x", lambda x: 2**x, lambda x: 2**-x, -0.5, 0.5, terms)


def logarithms() -> Iterator[str]:
    low, high, end = mp.sqrt(0.5) - 1, mp.sqrt(2) - 1, 0.34315

    def log(x: Real) -> Real:
        return (2 * mp.atanh(x / 2) - x) / x**3

    yield in_square("LOG", "(2 atanh(x/2) - x) / x³", log, lambda x: x**2, end, (3, 7))
    fifth = "(2 atanh(x/2) - x - x³/12) / x⁵"
    yield in_square("POW_LOG", fifth, lambda x: (log(x) - mp.mpf(1) / 12) / x**2, lambda x: x**4, end, (0, 8))
    yield in_square(
        "POW_LOG2", "2 atanh(x) / (x ln 2)", lambda x: 2 * mp.atanh(x) / x / mp.ln2, lambda _: 0.35, end / 2, (0, 5)
    )
    yield polynomial("FAST_LOG2", "log₂(1 + x) / x", lambda x: mp.log1p(x) / x / mp.ln2, lambda _: 1, low, high, (8, 0))
    yield polynomial("CBRT", "∛(1 + x)", lambda x: mp.cbrt(1 + x), lambda _: 1, low, high, (3, 6))


def trigonometric() -> Iterator[str]:
    end = mp.pi / 4 + 0.0001

    def sin(x: Real) -> Real:
        return (mp.sin(x) - x) / x**3

    def cos(x: Real) -> Real:
        return (mp.cos(x) - 1 + x * x / 2) / x**4

    yield in_square("SIN", "(sin x - x) / x³", sin, lambda x: x**2, end, (0, 6))
    fifth = "(sin x - x + x³/6) / x⁵"
    yield in_square("SIN_FIFTH", fifth, lambda x: (sin(x) + mp.mpf(1) / 6) / x**2, lambda x: x**4, end, (0, 6))
    yield in_square("COS", "(cos x - 1 + x²/2) / x⁴", cos, lambda x: x**4, end, (0, 6))
    yield in_square("SINGLE_SIN", "sin(x) / x", mp.sinc, lambda _: 1, end, (0, 4))
    yield in_square("SINGLE_COS", "cos x", mp.cos, lambda _: 1, end, (0, 5))
    yield in_square("FAST_SIN", "sin(x) / x", mp.sinc, lambda _: 1, mp.pi / 2, (5, 0))
    yield in_square("ASIN", "(asin x - x) / x³", lambda x: (mp.asin(x) - x) / x**3, lambda x: x**2, 0.5, (6, 13))
    yield in_square("ATAN", "(atan x - x) / x³", lambda x: (mp.atan(x) - x) / x**3, lambda x: x**2, 0.4143, (5, 11))


def error_function() -> Iterator[str]:
    def middle(x: Real) -> Real:
        return mp.erf(x + 0.875) - (x + 0.875) / 2 - mp.mpf(11) / 32

    def large(x: Real) -> Real:
        return mp.log(mp.erfc(x + 1.25))

    yield in_square("ERF_SMALL", "erf(x) / x - 1", lambda x: mp.erf(x) / x - 1, lambda _: 1, 0.5, (5, 10))
    yield polynomial("ERF_MIDDLE", "erf(y) - y/2 - 11/32, y = x + 7/8", middle, lambda _: 1, -0.375, 0.375, (9, 17))
    # The error matters in proportion to erfc, but must stay small where that is negligible too.
    yield polynomial(
        "ERF_LARGE", "ln erfc(x + 5/4)", large, lambda x: mp.erfc(x + 1.25) + 1e-14, 0, (2.75, 4.75), (7, 17)
    )


def main() -> None:
    print("//! The constants and polynomials of the math library. `scripts/coefficients.py` writes this file.")
    print('#![allow(clippy::approx_constant, reason = "the numbers are computed")]\n\nuse super::code::Table;')
    for group in (constants, exponentials, logarithms, trigonometric, error_function):
        for text in group():
            print("\n" + text.replace("pub(super) const", "#[rustfmt::skip]\npub(super) const"), end="")


if __name__ == "__main__":
    main()
