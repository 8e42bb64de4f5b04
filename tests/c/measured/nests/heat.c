// A seven-point stencil in three dimensions, with fixed extents.
#include "../measure.h"

enum { N = 40 };

void diffuse(double to[N][N][N], double from[N][N][N]) {
    for (int i = 1; i < N - 1; i++)
        for (int j = 1; j < N - 1; j++)
            for (int k = 1; k < N - 1; k++)
                to[i][j][k] = from[i][j][k] + 0.125 * (from[i - 1][j][k] + from[i + 1][j][k] + from[i][j - 1][k] +
                    from[i][j + 1][k] + from[i][j][k - 1] + from[i][j][k + 1] - 6 * from[i][j][k]);
}

void run(void) {
    void *a = doubles(N * N * N), *b = doubles(N * N * N);
    start_clock();
    for (int step = 0; step < 150; step++) diffuse(b, a), diffuse(a, b);
    stop_clock();
    output(a, sizeof(double[N][N][N]));
}
