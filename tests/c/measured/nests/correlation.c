// The correlations between the columns of a table.
#include "../measure.h"
#include <math.h>

void correlate(int rows, int columns, double result[columns][columns], double data[rows][columns]) {
    for (int j = 0; j < columns; j++) {
        double mean = 0, squares = 0;
        for (int i = 0; i < rows; i++) mean += data[i][j] / rows;
        for (int i = 0; i < rows; i++) squares += (data[i][j] - mean) * (data[i][j] - mean);
        double length = sqrt(squares);
        for (int i = 0; i < rows; i++) data[i][j] = (data[i][j] - mean) / length;
    }
    for (int j = 0; j < columns; j++)
        for (int k = j; k < columns; k++) {
            result[j][k] = 0;
            for (int i = 0; i < rows; i++) result[j][k] += data[i][j] * data[i][k];
            result[k][j] = result[j][k];
        }
}

void run(void) {
    int rows = hidden(400), columns = hidden(340);
    void *data = doubles(rows * columns), *result = doubles(columns * columns);
    start_clock();
    correlate(rows, columns, result, data);
    stop_clock();
    output(result, sizeof(double[columns][columns]));
}
