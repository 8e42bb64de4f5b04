// A stencil in place, where each point needs the one before it.
#include "../measure.h"

void seidel(int steps, int n, double a[n][n]) {
    for (int step = 0; step < steps; step++)
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) a[i][j] = (a[i - 1][j] + a[i + 1][j] + a[i][j + 1] + a[i][j - 1]) / 4;
}

void run(void) {
    int n = hidden(250);
    void *a = doubles(n * n);
    start_clock();
    seidel(hidden(120), n, a);
    stop_clock();
    output(a, sizeof(double[n][n]));
}
