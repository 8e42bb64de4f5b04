// A matrix and then its transpose times a vector, with restrict pointers.
#include "../measure.h"

void normal_product(int n, double *restrict y, const double *restrict a, const double *restrict x) {
    for (int i = 0; i < n; i++) {
        double row = 0;
        for (int j = 0; j < n; j++) row += a[i * n + j] * x[j];
        for (int j = 0; j < n; j++) y[j] += a[i * n + j] * row;
    }
}

void run(void) {
    int n = hidden(300);
    double *a = doubles(n * n), *x = doubles(n), *y = doubles(n);
    start_clock();
    for (int repeat = 0; repeat < 250; repeat++) normal_product(n, y, a, x);
    stop_clock();
    output(y, sizeof(double[n]));
}
