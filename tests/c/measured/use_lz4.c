// Compresses 4 MB and decompresses it: several times with the fast compressor, which so gets a like share of the time,
// and once with each of the three searches of the thorough one.
#include "lz4.h"
#include "lz4hc.h"
#include "measure.h"
#include <string.h>

enum { SIZE = 4 << 20, BOUND = LZ4_COMPRESSBOUND(SIZE), FAST = 0 };

void run(void) {
    char *input = corpus(SIZE), *packed = zeros(BOUND), *unpacked = zeros(SIZE);
    const int levels[] = {FAST, FAST, FAST, FAST, FAST, FAST, FAST, FAST, 2, 4, 10};
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++) {
        // The optimal parser is so slow that it would drown the rest.
        int size = levels[i] < LZ4HC_CLEVEL_OPT_MIN ? SIZE : SIZE / 8;
        memset(unpacked, 0, SIZE);
        start_clock();
        int packed_size = levels[i] == FAST ? LZ4_compress_default(input, packed, size, BOUND)
                                            : LZ4_compress_HC(input, packed, size, BOUND, levels[i]);
        int unpacked_size = LZ4_decompress_safe(packed, unpacked, packed_size, SIZE);
        stop_clock();
        require(unpacked_size == size && memcmp(input, unpacked, size) == 0, "the round trip");
        if (i == 0 || levels[i] != FAST) output(packed, packed_size);
    }
}
