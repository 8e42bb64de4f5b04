// The dot product of two arrays of integers.
#include "../measure.h"

unsigned dot(int n, const unsigned *x, const unsigned *y) {
    unsigned total = 0;
    for (int i = 0; i < n; i++) total += x[i] * y[i];
    return total;
}

// The call goes through a variable, so that no optimizer can merge the repeats.
__typeof__(dot) *volatile subject = dot;

void run(void) {
    int n = hidden(4096);
    unsigned *x = ints(n, 1000), *y = ints(n, 100);
    long total = 0;
    start_clock();
    for (int repeat = 0; repeat < 6000; repeat++) total += subject(n, x, y);
    stop_clock();
    output(&total, sizeof total);
}
