// Compresses 4 MB at a fast and at the default level, and decompresses it.
#include "measure.h"
#include "zlib.h"
#include <string.h>

enum { SIZE = 4 << 20 };

void run(void) {
    Bytef *input = corpus(SIZE), *packed = zeros(compressBound(SIZE)), *unpacked = zeros(SIZE);
    for (int level = 1; level <= 6; level += 5) {
        uLongf packed_size = compressBound(SIZE), unpacked_size = SIZE;
        memset(unpacked, 0, SIZE);
        start_clock();
        require(compress2(packed, &packed_size, input, SIZE, level) == Z_OK, "compress2");
        require(uncompress(unpacked, &unpacked_size, packed, packed_size) == Z_OK, "uncompress");
        uLong checksum = crc32(0, unpacked, SIZE);
        stop_clock();
        require(unpacked_size == SIZE && memcmp(input, unpacked, SIZE) == 0, "the round trip");
        output(packed, packed_size);
        output(&checksum, sizeof checksum);
    }
}
