// Two matrix products by dot products, with a fixed row length.
#include "../measure.h"

enum { N = 250 };

void two_products(int n, double result[N][N], double ab[N][N], double a[N][N], double b[N][N], double c[N][N]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            ab[i][j] = 0;
            for (int k = 0; k < n; k++) ab[i][j] += a[i][k] * b[k][j];
        }
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) sum += ab[i][k] * c[k][j];
            result[i][j] = sum;
        }
}

void run(void) {
    void *a = doubles(N * N), *b = doubles(N * N), *c = doubles(N * N), *ab = doubles(N * N), *result = doubles(N * N);
    start_clock();
    two_products(hidden(N), result, ab, a, b, c);
    stop_clock();
    output(result, sizeof(double[N][N]));
}
