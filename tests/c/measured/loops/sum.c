// The sum of an array of integers, in a wider type.
#include "../measure.h"

long sum(int n, const int *x) {
    long total = 0;
    for (int i = 0; i < n; i++) total += x[i];
    return total;
}

// The call goes through a variable, so that no optimizer can merge the repeats.
__typeof__(sum) *volatile subject = sum;

void run(void) {
    int n = hidden(4096);
    int *x = ints(n, 1000);
    long total = 0;
    start_clock();
    for (int repeat = 0; repeat < 8000; repeat++) total += subject(n, x);
    stop_clock();
    output(&total, sizeof total);
}
