// A filter of five taps, whose inner loop is short and of known length.
#include "../measure.h"

int filter(int n, int *restrict y, const int *restrict x, const int *restrict taps) {
    for (int i = 0; i + 5 <= n; i++) {
        int total = 0;
        for (int k = 0; k < 5; k++) total += x[i + k] * taps[k];
        y[i] = total;
    }
    return y[n / 2];
}

// The call goes through a variable, so that no optimizer can merge the repeats.
__typeof__(filter) *volatile subject = filter;

void run(void) {
    int n = hidden(4096);
    int *y = zeros(n * sizeof(int)), *x = ints(n, 1000), *taps = ints(5, 9);
    long total = 0;
    start_clock();
    for (int repeat = 0; repeat < 2000; repeat++) total += subject(n, y, x, taps);
    stop_clock();
    output(&total, sizeof total);
}
