// The sums of rows of three, a length that is known only at run time.
#include "../measure.h"

int short_rows(int n, int width, int *restrict y, const int *restrict x) {
    for (int row = 0; row < n; row++) {
        y[row] = 0;
        for (int k = 0; k < width; k++) y[row] += x[row * width + k];
    }
    return y[n / 2];
}

// The call goes through a variable, so that no optimizer can merge the repeats.
__typeof__(short_rows) *volatile subject = short_rows;

void run(void) {
    int n = hidden(4096);
    int width = hidden(3), *y = zeros(n * sizeof(int)), *x = ints(n * width, 1000);
    long total = 0;
    start_clock();
    for (int repeat = 0; repeat < 1000; repeat++) total += subject(n, width, y, x);
    stop_clock();
    output(&total, sizeof total);
}
