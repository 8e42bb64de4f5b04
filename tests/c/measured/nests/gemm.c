// A matrix product whose inner loop runs along rows.
#include "../measure.h"

void gemm(int n, double alpha, double beta, double c[n][n], double a[n][n], double b[n][n]) {
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) c[i][j] *= beta;
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++) c[i][j] += alpha * a[i][k] * b[k][j];
    }
}

void run(void) {
    int n = hidden(360);
    void *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
    start_clock();
    gemm(n, 1.5, 1.25, c, a, b);
    stop_clock();
    output(c, sizeof(double[n][n]));
}
