// Shortest paths between all pairs, after Floyd and Warshall.
#include "../measure.h"

void shortest_paths(int n, int distance[n][n]) {
    for (int k = 0; k < n; k++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) {
                int detour = distance[i][k] + distance[k][j];
                distance[i][j] = detour < distance[i][j] ? detour : distance[i][j];
            }
}

void run(void) {
    int n = hidden(300);
    void *distance = ints(n * n, 1000);
    start_clock();
    shortest_paths(n, distance);
    stop_clock();
    output(distance, sizeof(int[n][n]));
}
