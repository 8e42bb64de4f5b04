// The largest of an array of integers.
#include "../measure.h"

int maximum(int n, const int *x) {
    int largest = 0;
    for (int i = 0; i < n; i++) {
        if (x[i] > largest) largest = x[i];
    }
    return largest;
}

// The call goes through a variable, so that no optimizer can merge the repeats.
__typeof__(maximum) *volatile subject = maximum;

void run(void) {
    int n = hidden(4096);
    int *x = ints(n, 100000);
    long total = 0;
    start_clock();
    for (int repeat = 0; repeat < 8000; repeat++) total += subject(n, x);
    stop_clock();
    output(&total, sizeof total);
}
