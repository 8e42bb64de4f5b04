// Arithmetic, calls and local memory, compiled for both sides so that the host's results judge the device's.

typedef unsigned long long u64;
typedef long long i64;
typedef unsigned u32;

enum { RESULTS = 96 };

typedef struct {
  signed char tag;
  double real;
  short pair[2];
  u64 wide;
} Record;

SHARED_CODE __attribute__((noinline)) static Record turn(Record record, int index) {
  record.pair[index & 1] += record.tag;
  record.wide ^= (u64)record.pair[0] - record.pair[1];
  return record;
}

SHARED_CODE static u64 fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
SHARED_CODE static u64 twice(u64 x) { return 2 * x; }
SHARED_CODE static u64 square(u64 x) { return x * x; }

SHARED_CODE static u64 bits_of(double real) {
  u64 bits = 0;
  if (real == real) __builtin_memcpy(&bits, &real, 8);
  return bits;
}

#define INTEGERS(U, S, WIDTH)                                                          \
  {                                                                                    \
    U x = a, y = b;                                                                    \
    int count = b % WIDTH;                                                             \
    *out++ = (U)((u64)x * y + (x ^ ~y)) | (u64)((S)x < (S)y) << 63;                    \
    *out++ = (U)((u64)x << count) ^ (u64)(x >> count) ^ (u64)((S)x >> count);          \
    *out++ = y ? x / y + 3 * (u64)(x % y) : 0;                                         \
    *out++ = y && (S)y != -1 ? (u64)((S)x / (S)y) ^ (u64)((S)x % (S)y) : 0;            \
    *out++ = (u64)(x < y ? x : y) - (u64)((S)x > (S)y ? (S)x : (S)y);                  \
    *out++ = x / 7 + (u64)((S)y / 10) + (x >> 3 & 15);                                 \
    *out++ = (U)((u64)x << count | x >> (-count & (WIDTH - 1)));                       \
    *out++ = bits_of((float)x) ^ bits_of((double)(S)y) ^ ((S)x < 0 ? (U)-(u64)x : x);  \
  }

#define FLOATS(F, SUFFIX)                                                              \
  {                                                                                    \
    F x = (F)(i64)a / 8, y = (F)(int)b / (F)(b & 6);                                   \
    *out++ = bits_of(x + y) ^ bits_of(x - 3 * y) << 1 ^ bits_of(-x * y) << 2;          \
    *out++ = bits_of(__builtin_fma##SUFFIX(x, y, x));                                  \
    *out++ = bits_of(__builtin_sqrt##SUFFIX(__builtin_fabs##SUFFIX(x)));               \
    *out++ = bits_of(__builtin_floor##SUFFIX(x)) ^ bits_of(__builtin_ceil##SUFFIX(y)); \
    *out++ = bits_of(__builtin_copysign##SUFFIX(2, x)) ^ bits_of((float)y);            \
    *out++ = (x < y) + 2 * !(x >= y) + 4 * (x == y) + 8 * (y != y);                    \
    *out++ = (i64)x ^ (y > -1e9 && y < 1e9 ? (int)y : 0);                              \
  }

SHARED_CODE static void compute(u64 a, u64 b, u64 *out) {
  INTEGERS(unsigned char, signed char, 8)
  INTEGERS(unsigned short, short, 16)
  INTEGERS(u32, int, 32)
  INTEGERS(u64, i64, 64)
  FLOATS(float, f)
  FLOATS(double, )
  *out++ = __builtin_popcountll(a) + 100 * __builtin_clzll(a | 1) + 10000 * __builtin_ctz(b | 256);
  *out++ = __builtin_bswap64(a) ^ __builtin_bswap32(b) ^ __builtin_bitreverse32(a);
  unsigned __int128 wide = (unsigned __int128)a * b + a;
  *out++ = wide >> 64 ^ (u64)((__int128)(i64)a * (i64)b >> 64);
  *out++ = (i64)(int)a * (int)b + (u64)(u32)a * (u32)b;
  *out++ = turn((Record){(signed char)a, 0.5, {(short)b, 7}, a}, b).wide;
  u64 (*const choices[2])(u64) = {twice, square};
  *out++ = choices[a & 1](b) + fibonacci(b & 7);
  unsigned char table[16];
  for (int at = 0; at < 16; at++) table[at] = a >> at;
  table[a & 15] = 1;
  *out++ = table[b & 15];
  switch (a & 7) {
    case 0: *out++ = b / 3; break;
    case 1: *out++ = b * 5; break;
    case 2: *out++ = ~b; break;
    case 3: *out++ = b >> 9; break;
    case 4: *out++ = b % 11; break;
    default: *out++ = 0;
  }
}
