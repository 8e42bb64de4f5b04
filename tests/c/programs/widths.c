// Arithmetic at widths that irc lacks, on every pair of some awkward values.
#include <stdio.h>

typedef unsigned _BitInt(256) Widest;

static unsigned long digest;

static void note(Widest value) {
    for (int limb = 0; limb < 4; limb++, value >>= 64) digest = (digest ^ digest >> 29) * 1000003 + (unsigned long)value;
}

static Widest sample(int index, int bits) {
    Widest top = (Widest)1 << (bits - 1), noise = 0;
    for (int limb = 0; limb < 4; limb++) noise = noise << 64 | 0x9e3779b97f4a7c15 * (index + limb);
    Widest samples[] = {0, 1, -1, top, top - 1, -1ul, (Widest)-1ul + 1, noise >> 200, noise, ~noise};
    return samples[index];
}

#define EACH_PAIR(Signed, Unsigned, bits, ...)                                   \
    digest = 0;                                                                  \
    for (int i = 0; i < 100; i++) {                                              \
        Unsigned a = sample(i / 10, bits), b = sample(i % 10, bits), result;     \
        Signed x = a, y = b, signed_result;                                      \
        __VA_ARGS__                                                              \
    }                                                                            \
    printf("%d bits: %016lx\n", bits, digest);

#define BASICS                                                                             \
    note(x), note(a + b), note(a - b), note(a * b), note(a & b), note(a | ~b), note(a ^ b); \
    note(a < b), note(a <= b), note(a > b), note(a >= b), note(a == b), note(a != b);       \
    note(x < y), note(x <= y), note(x > y), note(x >= y), note(i & 1 ? a : b);
#define SHIFTS(bits)                                                                  \
    for (int n = i % 3; n < bits; n += 3) note(a << n), note(a >> n), note(x >> n);   \
    note(a << 1), note(a >> (bits - 1)), note(x >> bits / 2);
#define DIVISIONS                                                                     \
    if (b) note(a / b), note(a % b);                                                  \
    if (y && y != -1) note(x / y), note(x % y);                                       \
    note((Widest)(long)((double)x / 0x1p66)), note((float)a > 1e9f), note(x = (double)(x / 2)), note(a = (float)(a / 2));
#define OVERFLOWS                                                                     \
    note(__builtin_add_overflow(a, b, &result)), note(result);                        \
    note(__builtin_sub_overflow(a, b, &result)), note(result);                        \
    note(__builtin_mul_overflow(a, b, &result)), note(result);                        \
    note(__builtin_add_overflow(x, y, &signed_result)), note(signed_result);          \
    note(__builtin_sub_overflow(x, y, &signed_result)), note(signed_result);          \
    note(__builtin_mul_overflow(x, y, &signed_result)), note(signed_result);          \
    note(__builtin_add_overflow(x, b, &result)), note(result);

#define BIT_INT(bits, work) EACH_PAIR(_BitInt(bits), unsigned _BitInt(bits), bits, BASICS SHIFTS(bits) work)

int main(void) {
    BIT_INT(5, OVERFLOWS DIVISIONS)
    BIT_INT(24, OVERFLOWS DIVISIONS)
    BIT_INT(32, OVERFLOWS)
    BIT_INT(41, DIVISIONS)
    BIT_INT(64, OVERFLOWS)
    BIT_INT(72, DIVISIONS)
    BIT_INT(200, )
    EACH_PAIR(__int128, unsigned __int128, 128, BASICS SHIFTS(128) OVERFLOWS DIVISIONS)
    EACH_PAIR(int, unsigned _BitInt(1), 1, BASICS if (b) note(a / b);)
    return 0;
}
