"""Compares the JIT with Numba in one run: the time of a first call, and the time of the code."""

import statistics
import time

import numba
import samples
from jit import compiler, jit


def seconds(function, args):
    copies = samples.fresh(args)
    start = time.perf_counter()
    function(*copies)
    return time.perf_counter() - start


def warm_up(x):
    return x + 1


def main():
    # Both pay once for starting up. That is far more for Numba, and is left out.
    for decorator in (jit, numba.njit):
        decorator(warm_up)(1)
    compiler.wait_for_tiers()
    gains, costs = [], []
    print(f"{'':16}{'first call, ms':>26}{'code, ms':>26}\n{'':16}" + f"{'irc':>9}{'Numba':>9}{'ratio':>8}" * 2)
    for (function, small), (_, large) in zip(samples.cases(4), samples.cases(400), strict=True):
        own, theirs = jit(function), numba.njit(function)
        first = seconds(own, small)
        compiler.wait_for_tiers()
        their_first = seconds(theirs, small)
        runs = [(seconds(own, large), seconds(theirs, large)) for _ in range(15)]
        code, their_code = map(min, zip(*runs, strict=True))
        gains.append(their_first / first)
        costs.append(code / their_code)
        print(f"{function.__name__:16}{first * 1e3:9.1f}{their_first * 1e3:9.1f}{gains[-1]:8.1f}", end="")
        print(f"{code * 1e3:9.2f}{their_code * 1e3:9.2f}{costs[-1]:8.2f}")
    print(f"{'geometric mean':16}{statistics.geometric_mean(gains):26.1f}{statistics.geometric_mean(costs):26.2f}")


if __name__ == "__main__":
    main()
