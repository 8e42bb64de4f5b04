// Factors a symmetric matrix: triangular loops that accumulate in memory.
#include "../measure.h"
#include <math.h>

void cholesky(int n, double a[n][n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) {
            for (int k = 0; k < j; k++) a[i][j] -= a[i][k] * a[j][k];
            a[i][j] = j < i ? a[i][j] / a[j][j] : sqrt(a[i][j]);
        }
}

void run(void) {
    int n = hidden(520);
    double *a = doubles(n * n);
    for (int i = 0; i < n; i++) a[i * n + i] += n;
    start_clock();
    cholesky(n, (void *)a);
    stop_clock();
    output(a, sizeof(double[n][n]));
}
