// Builtins that become intrinsics, and every way to compare floats.
#include <complex.h>
#include <math.h>
#include <stdio.h>

static void integers(unsigned long n) {
    unsigned half = n;
    printf("%lx %x %x ", __builtin_bswap64(n), __builtin_bswap32(half), __builtin_bswap16(n));
    printf("%d %d %d ", __builtin_popcountl(n), __builtin_parity(half), __builtin_clrsb(half));
    printf("%d %d %d ", __builtin_ffs(half), __builtin_clzg(n, -1), __builtin_ctzg(half, -2));
    if (__builtin_expect(half != 0, 1)) printf("%d %d ", __builtin_clz(half), __builtin_ctzl(n));
    printf("%x %lx %x ", __builtin_rotateleft32(half, n), __builtin_rotateright64(n, 13), __builtin_rotateleft8(n, 11));
    printf("%x %x ", __builtin_elementwise_fshl(half, 0x12345678u, half), __builtin_elementwise_fshr(half, 99u, half));
    printf("%d %d %u ", __builtin_abs((short)n), __builtin_elementwise_min((int)n, 9), __builtin_elementwise_max(half, 9u));
    __builtin_assume(n != 42);
    __builtin_prefetch(&half);
    if (n == 43) __builtin_trap();
    printf("%d %g %g\n", __builtin_constant_p(n), (double)n, (float)(long)n);
}

#define CLASSES(x) printf("%d%d%d%d%d%d%d%d%d%d ",                                                                   \
    __builtin_isfpclass(x, 1), __builtin_isfpclass(x, 2), __builtin_isfpclass(x, 4), __builtin_isfpclass(x, 8),      \
    __builtin_isfpclass(x, 16), __builtin_isfpclass(x, 32), __builtin_isfpclass(x, 64), __builtin_isfpclass(x, 128), \
    __builtin_isfpclass(x, 256), __builtin_isfpclass(x, 512))

static void one_float(double x) {
    float narrow = x;
    CLASSES(x);
    CLASSES(narrow);
    printf("%d %d %d %d %d ", isnan(x), isinf(x), isfinite(narrow), isnormal(x), fpclassify(x));
    if (!isnan(x)) {
        printf("%a %a %a %a %a ", fabs(x), floor(x), ceilf(narrow), trunc(x), roundf(narrow));
        printf("%a %a %d ", copysign(3, x), __builtin_elementwise_sqrt(fabs(x)), signbit(x) != 0);
    }
    if (fabs(x) < 100) printf("%d %lu %a %a", (int)x, (unsigned long)fabs(x), x * 0.1 + 1, __builtin_elementwise_fma(x, 0.1, 1.0));
    puts("");
}

static void two_floats(double x, double y) {
    printf("%d%d%d%d%d%d", x < y, x <= y, x > y, x >= y, x == y, x != y);
    printf("%d%d%d %g\n", islessgreater(x, y), isunordered(x, y), !x, fabs(fmin(x, y)) + fabs(fmax(x, y)));
}

int main(void) {
    const unsigned long numbers[] = {0, 1, 32, 0x80000000, 0xfedcba9876543210, 1ul << 32, -1};
    const double reals[] = {0.0, -0.0, 2.5, -7.25, 1e-40, -1e-310, 1e300, INFINITY, -INFINITY, NAN, __builtin_nans("")};
    for (int i = 0; i < 7; i++) integers(numbers[i]);
    for (int i = 0; i < 11; i++) one_float(reals[i]);
    for (int i = 0; i < 100; i++) two_floats(reals[i / 10], reals[i % 10]);
    float complex small = reals[2] + reals[3] * I;
    double complex large = small * small / (reals[2] + I);
    printf("%g %g\n", creal(large), cimag(large));
    return 0;
}
