// Runs a program's rounds, as many as the argument says. The first one's output goes to stdout, and the least
// processor time that one took, in nanoseconds, to stderr.
#include "measure.h"
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void *blocks[32];
static int block_count, round_number;
static uint64_t random_state, elapsed;

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

void start_clock(void) { elapsed -= now(); }
void stop_clock(void) { elapsed += now(); }
int hidden(int number) { return number; }

void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

void output(const void *data, size_t bytes) {
    if (round_number == 0) fwrite(data, 1, bytes, stdout);
}

static uint32_t below(uint32_t limit) {
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (random_state >> 32) * limit >> 32;
}

void *zeros(size_t bytes) {
    void *block = aligned_alloc(64, (bytes + 63) / 64 * 64);
    require(block && block_count < 32, "allocation");
    // Writing the pages now keeps their faults off the clock.
    explicit_bzero(block, bytes);
    return blocks[block_count++] = block;
}

void *doubles(size_t count) {
    double *numbers = zeros(count * sizeof *numbers);
    for (size_t i = 0; i < count; i++) numbers[i] = (below(1000) + 1) / 1001.0;
    return numbers;
}

void *ints(size_t count, int limit) {
    int *numbers = zeros(count * sizeof *numbers);
    for (size_t i = 0; i < count; i++) numbers[i] = below(limit) + 1;
    return numbers;
}

void *corpus(size_t bytes) {
    enum { WORDS = 2000, LONGEST_PIECE = 64 };
    char words[WORDS][12] = {0}, *data = zeros(bytes + LONGEST_PIECE);
    for (int word = 0; word < WORDS; word++)
        for (int letter = below(9) + 1; letter >= 0; letter--) words[word][letter] = 'a' + below(below(26) + 1);
    for (size_t at = 0; at < bytes;) {
        int stretch = at >> 15 & 7;
        if (stretch < 5) at += sprintf(data + at, "%s ", words[below(below(WORDS) + 1)]);
        else if (stretch < 7) at += sprintf(data + at, "{\"id\": %zu, \"kind\": \"%s\"}\n", at / 32, words[below(8)]);
        else data[at++] = below(256);
    }
    return data;
}

int main(int argc, char **argv) {
    uint64_t least = UINT64_MAX;
    for (int rounds = argc > 1 ? atoi(argv[1]) : 1; round_number < rounds; round_number++) {
        random_state = elapsed = 0;
        run();
        if (elapsed < least) least = elapsed;
        while (block_count) free(blocks[--block_count]);
    }
    fprintf(stderr, "%llu\n", (unsigned long long)least);
    return 0;
}
