// Solves a linear system by Gaussian elimination and back substitution.
#include "../measure.h"

void solve(int n, double a[n][n], double x[n]) {
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            double factor = a[i][k] / a[k][k];
            for (int j = k + 1; j < n; j++) a[i][j] -= factor * a[k][j];
            x[i] -= factor * x[k];
        }
    for (int i = n - 1; i >= 0; i--) {
        for (int j = i + 1; j < n; j++) x[i] -= a[i][j] * x[j];
        x[i] /= a[i][i];
    }
}

void run(void) {
    int n = hidden(500);
    double *a = doubles(n * n), *x = doubles(n);
    for (int i = 0; i < n; i++) a[i * n + i] += n;
    start_clock();
    solve(n, (void *)a, x);
    stop_clock();
    output(x, sizeof(double[n]));
}
