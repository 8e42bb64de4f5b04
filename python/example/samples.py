"""Plain Python functions with arguments for them. The tests and the benchmark compile them."""

import math

import numpy as np


def total(a):
    result = 0
    for i in range(len(a)):
        result += a[i]
    return result


def axpy(factor, x, y):
    for i in range(len(x)):
        y[i] += factor * x[i]


def multiply(a, b, c):
    rows, inner = a.shape
    for i in range(rows):
        for j in range(b.shape[1]):
            entry = 0.0
            for k in range(inner):
                entry += a[i, k] * b[k, j]
            c[i, j] = entry


def smooth(grid, result):
    for i in range(1, grid.shape[0] - 1):
        for j in range(1, grid.shape[1] - 1):
            result[i, j] = 0.25 * (grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1])


def mandelbrot(counts, limit):
    rows, columns = counts.shape
    for i in range(rows):
        for j in range(columns):
            real, imaginary = 3.0 * j / columns - 2.0, 2.0 * i / rows - 1.0
            x = y = 0.0
            steps = 0
            while steps < limit and x * x + y * y <= 4.0:
                x, y = x * x - y * y + real, 2.0 * x * y + imaginary
                steps += 1
            counts[i, j] = steps


def collatz(limit):
    longest = 0
    for start in range(1, limit):
        n, steps = start, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        longest = max(longest, steps)
    return longest


def sieve(is_composite):
    count = 0
    for n in range(2, len(is_composite)):
        if not is_composite[n]:
            count += 1
            for multiple in range(n * n, len(is_composite), n):
                is_composite[multiple] = True
    return count


def insertion_sort(a):
    for i in range(1, len(a)):
        value, j = a[i], i - 1
        while j >= 0 and a[j] > value:
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = value


def edit_distance(a, b, row):
    for j in range(len(b) + 1):
        row[j] = j
    for i in range(len(a)):
        diagonal = row[0]
        row[0] = i + 1
        for j in range(len(b)):
            above = row[j + 1]
            row[j + 1] = min(above + 1, row[j] + 1, diagonal + (a[i] != b[j]))
            diagonal = above
    return row[-1]


def potential(points):
    energy = 0.0
    for i in range(len(points)):
        for j in range(i):
            dx, dy = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1]
            energy -= 1.0 / math.sqrt(dx * dx + dy * dy + 1e-9)
    return energy


def histogram(values, bins):
    for i in range(len(values)):
        bins[int(abs(values[i]) * 1000) % len(bins)] += 1


def integrate(steps):
    area = 0.0
    for i in range(steps):
        x = (i + 0.5) / steps
        area += math.exp(-x * x) * math.cos(x)
    return area / steps


def cases(scale):
    """Each function, with arguments whose work grows with the square of `scale`."""
    random = np.random.default_rng(1)
    n, side = 10 * scale * scale, int(2 * scale ** (2 / 3))
    return [
        (total, [random.random(n)]),
        (axpy, [0.5, random.random(n), random.random(n)]),
        (multiply, [random.random((side, side)), random.random((side, side)), np.zeros((side, side))]),
        (smooth, [random.random((3 * scale, 3 * scale)), np.zeros((3 * scale, 3 * scale))]),
        (mandelbrot, [np.zeros((scale, scale), np.int64), 100]),
        (collatz, [scale * scale // 4]),
        (sieve, [np.zeros(n, np.bool_)]),
        (insertion_sort, [random.random(6 * scale)]),
        (edit_distance, [*random.integers(0, 4, (2, 3 * scale)), np.zeros(3 * scale + 1, np.int64)]),
        (potential, [random.random((4 * scale, 2))]),
        (histogram, [random.normal(size=n), np.zeros(61, np.int64)]),
        (integrate, [n // 4]),
    ]


def fresh(args):
    return [argument.copy() if isinstance(argument, np.ndarray) else argument for argument in args]
