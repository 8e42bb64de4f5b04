// Catches a throw with a payload ten frames up, 300,000 times. `deep.ir` does the same.
#include <cstdio>

volatile long depth = 10;

__attribute__((noinline)) static long descend(long left, long x) {
    if (left == 0) throw x;
    long result = descend(left - 1, x);
    depth = result;
    return result;
}

int main() {
    long sum = 0;
    for (long i = 0; i < 300000; i++) {
        try {
            descend(depth, i);
        } catch (long x) {
            sum += x;
        }
    }
    std::printf("%ld\n", sum);
}
