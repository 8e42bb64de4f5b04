#include "shapes.h"

#define DEFINE(Shape)                                                                 \
    LINKAGE Shape bump##Shape(Shape value) {                                          \
        value.a += 1, value.z *= 2;                                                   \
        return value;                                                                 \
    }                                                                                 \
    LINKAGE long crowded##Shape(CROWD, Shape first, Shape second, int last) {         \
        return i5 + d7 + first.a * 10 + first.z * 100 + second.z * 1000 + last;       \
    }
EACH_SHAPE(DEFINE)

LINKAGE unsigned char narrow(signed char a, unsigned char b, short c, unsigned short d, _Bool e, _BitInt(5) f) {
    return (a + b + c + d + e + f) / 251;
}

LINKAGE __int128 wide(int before, __int128 a, __int128 b, __int128 c, int after) {
    return a * before + b - c * after;
}
