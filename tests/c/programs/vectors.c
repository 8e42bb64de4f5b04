// Vector types: operations, conversions, shuffles, and vectors in structs, globals and calls.
#include <stdio.h>

typedef int int4 __attribute__((vector_size(16)));
typedef unsigned char bytes16 __attribute__((vector_size(16)));
typedef short short4 __attribute__((vector_size(8)));
typedef signed char char4 __attribute__((vector_size(4)));
typedef long long1 __attribute__((vector_size(8)));
typedef double double4 __attribute__((vector_size(32)));
typedef float float2 __attribute__((ext_vector_type(2)));
typedef float float3 __attribute__((ext_vector_type(3)));
typedef float float4 __attribute__((ext_vector_type(4)));
typedef int int3 __attribute__((ext_vector_type(3)));

struct body {
    char tag;
    float3 position;
    short4 cell;
};

static struct body bodies[2] = {{1, {1.5f, -2, 4}, {1, 2, 3, 4}}, {2, {0, 8, 16}, {7, 7, 7, 7}}};
int4 counter = {1, -2, 3, -4};

#define SHOW(...) \
    do { \
        __typeof__(__VA_ARGS__) shown = (__VA_ARGS__); \
        for (int i = 0; i < (int)__builtin_vectorelements(shown); i++) printf("%g ", (double)shown[i]); \
        puts(#__VA_ARGS__); \
    } while (0)

static int4 mix(int4 a, int4 b) { return (a * b + (a << 2) - (b >> 1)) ^ (a / 3 | b % 5); }
static double4 scale(double4 v, double by) { return v * by + 0.25; }
static short4 negate(short4 v, char4 c) { return -v + __builtin_convertvector(c, short4); }
static float2 swap(float2 v) { return v.yx / (float2)2; }
static struct body moved(struct body b, float3 by) {
    b.position += by;
    b.cell[b.tag] = -1;
    return b;
}

int main(void) {
    int4 a = counter, b = {10, 20, -30, 40};
    float4 f = {0.5f, -1.75f, __builtin_nanf(""), 8}, g = 2;
    SHOW(mix(a, b));
    SHOW(a < b);
    SHOW(~a & (a != 3));
    SHOW(f >= g);
    SHOW(f != f);
    f.z = 3;
    SHOW(f * g + f.wzyx);
    SHOW(f > g ? f : -g);
    SHOW(__builtin_convertvector(f, int4));
    SHOW(__builtin_convertvector(a, double4));
    SHOW(__builtin_shufflevector(a, b, 7, 0, 5, 2));
    SHOW(__builtin_shufflevector(a, a, 3, 3));
    SHOW(__builtin_elementwise_max(a, b));
    SHOW(__builtin_elementwise_abs(a));
    SHOW((bytes16)a + 250);
    SHOW((int4)f);
    SHOW((long1)bodies[0].cell + 1);
    SHOW(scale((double4){1, 2, 3, 4}, -3));
    SHOW(negate(bodies[1].cell, (char4){-1, 2, -3, 4}));
    SHOW(swap(f.lo));
    SHOW((int3){9, 8, 7} / (int3){2, 3, 4});
    f.xw = f.yz;
    SHOW(f);
    for (int i = 0; i < 2; i++) {
        bodies[i] = moved(bodies[i], f.xyz);
        SHOW(bodies[i].position);
        SHOW(bodies[i].cell);
    }
    printf("%d %lx\n", __builtin_reduce_add(b), (long)bodies[1].cell);
    return 0;
}
