// How many elements lie in a range.
#include "../measure.h"

int count(int n, const int *x, int low, int high) {
    int found = 0;
    for (int i = 0; i < n; i++) found += x[i] >= low && x[i] < high;
    return found;
}

// The call goes through a variable, so that no optimizer can merge the repeats.
__typeof__(count) *volatile subject = count;

void run(void) {
    int n = hidden(4096);
    int *x = ints(n, 1000);
    long total = 0;
    start_clock();
    for (int repeat = 0; repeat < 8000; repeat++) total += subject(n, x, repeat % 500, 700);
    stop_clock();
    output(&total, sizeof total);
}
