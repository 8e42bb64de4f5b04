// Bit-fields whose storage has an odd or a wide size, in packed structs and in unions.
#include <stdio.h>
#include <string.h>

#pragma pack(push, 1)
struct Three { signed a : 5; unsigned b : 17; };
struct Five { signed a : 19; unsigned b : 21; };
struct Seven { signed a : 31; unsigned b : 25; };
struct Nine { unsigned pad : 30; signed a : 30; unsigned b : 12; };
struct Long { unsigned long p : 61, q : 62; signed long a : 60; unsigned b : 13; };
struct Skewed { char first; long a; volatile short b; };
#pragma pack(pop)
struct Plain { _Bool flag : 1; signed a : 9; int : 0; volatile unsigned b : 3; };
union Overlaid { signed a : 11; unsigned b : 23; };

static void dump(const void *start, size_t size) {
    for (size_t i = 0; i < size; i++) printf("%02x", ((const unsigned char *)start)[i]);
    puts("");
}

// The neighbours show a store that touches too much.
#define EXERCISE(Type)                                                  \
    for (long seed = -3; seed < 4; seed++) {                            \
        Type row[3];                                                    \
        memset(row, 0xa5, sizeof row);                                  \
        row[1].a = seed * 0x123456789abcd;                              \
        row[1].b = seed * 0x7654321;                                    \
        row[1].a >>= 1;                                                 \
        row[1].b++;                                                     \
        printf("%ld %ld ", (long)row[1].a, (long)row[1].b);             \
        dump(row, sizeof row);                                          \
    }

struct Nine initialized = {1, -2, 3};

int main(void) {
    EXERCISE(struct Three)
    EXERCISE(struct Five)
    EXERCISE(struct Seven)
    EXERCISE(struct Nine)
    EXERCISE(struct Long)
    EXERCISE(struct Skewed)
    EXERCISE(struct Plain)
    EXERCISE(union Overlaid)
    printf("%d %d %d\n", initialized.pad, initialized.a, initialized.b);
    return 0;
}
