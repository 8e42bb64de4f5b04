// A five-point stencil between two grids.
#include "../measure.h"

static void relax(int n, double to[n][n], double from[n][n]) {
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            to[i][j] = 0.2 * (from[i][j] + from[i][j - 1] + from[i][j + 1] + from[i - 1][j] + from[i + 1][j]);
}

void jacobi(int steps, int n, double a[n][n], double b[n][n]) {
    for (int step = 0; step < steps; step++) {
        relax(n, b, a);
        relax(n, a, b);
    }
}

void run(void) {
    int n = hidden(200);
    void *a = doubles(n * n), *b = doubles(n * n);
    start_clock();
    jacobi(hidden(350), n, a, b);
    stop_clock();
    output(a, sizeof(double[n][n]));
}
