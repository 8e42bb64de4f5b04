// A dot product of doubles that may be regrouped. The inputs are whole numbers, so every order gives the same sum.
#include "../measure.h"

double float_dot(int n, const double *x, const double *y) {
#pragma clang fp reassociate(on) contract(off)
    double total = 0;
    for (int i = 0; i < n; i++) total += x[i] * y[i];
    return total;
}

// The call goes through a variable, so that no optimizer can merge the repeats.
__typeof__(float_dot) *volatile subject = float_dot;

void run(void) {
    int n = hidden(4096);
    double *x = doubles(n), *y = doubles(n);
    for (int i = 0; i < n; i++) x[i] = (int)(x[i] * 100), y[i] = (int)(y[i] * 100);
    double total = 0;
    start_clock();
    for (int repeat = 0; repeat < 8000; repeat++) total += subject(n, x, y);
    stop_clock();
    output(&total, sizeof total);
}
