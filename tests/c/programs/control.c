// Switches, jumps into loops, short circuits, volatile, and definitions in the old style.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static const char *describe(long n) {
    switch (n) {
    case -5000000000: return "far below";
    case -1: case 1: return "unit";
    case 2 ... 5: return "few";
    case 100 ... 100000: return "many";
    default: return "other";
    }
}

static void copy_unrolled(char *to, const char *from, int count) {
    int rounds = (count + 2) / 3;
    switch (count % 3) {
    case 0: do { *to++ = *from++;
    case 2:      *to++ = *from++;
    case 1:      *to++ = *from++;
            } while (--rounds > 0);
    }
}

static int two_entries(int n) {
    int steps = 0;
    if (n & 1) goto odd;
even:
    n /= 2, steps++;
    if (n == 1) return steps;
    if (n % 2 == 0) goto even;
odd:
    n = 3 * n + 1, steps++;
    goto even;
}

static int calls;
static bool noted(bool answer) { return calls++, answer; }
static void release(int *value) { printf("released %d\n", *value); }
static _Noreturn void leave(void) { exit(0); }
int old_style();

int main(void) {
    const long samples[] = {-5000000000, -1, 0, 4, 777};
    for (int i = 0; i < 5; i++) puts(describe(samples[i]));
    char text[9] = {0};
    copy_unrolled(text, "abcdefgh", 7);
    printf("%s %d %d\n", text, two_entries(27), two_entries(6));
    for (int bits = 0; bits < 8; bits++) {
        __attribute__((cleanup(release))) int guard = bits;
        bool holds = (noted(bits & 1) && !noted(bits & 2)) || noted(bits & 4);
        if (holds) continue;
        printf("%d %d\n", calls, bits ?: -1);
    }
    volatile struct { int ticks; char pad[20]; } timer = {0}, snapshot;
    while (timer.ticks < 5) timer.ticks++;
    snapshot = timer;
    printf("%d %d\n", snapshot.ticks, old_style('a', 2.5f));
    leave();
}

int old_style(letter, scale) char letter; float scale; { return letter * scale; }
