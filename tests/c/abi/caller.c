#include "shapes.h"
#include <stdio.h>

#define CALL(Shape)                                                                              \
    {                                                                                            \
        Shape value = {0}, (*volatile indirect)(Shape) = bump##Shape;                            \
        value.a = -3, value.z = -5;                                                              \
        Shape once = bump##Shape(value), twice = indirect(once);                                 \
        long crowded = crowded##Shape(1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6, 7, once, twice, 9);       \
        printf(#Shape " %d %d %d %ld\n", (int)value.z, (int)twice.a, (int)twice.z, crowded);     \
    }

int main(void) {
    EACH_SHAPE(CALL)
    __typeof__(narrow) *volatile indirect = narrow;
    printf("%d %d\n", narrow(-100, 200, -3000, 60000, 1, -9), indirect(-100, 200, -3000, 60000, 1, -9));
    __int128 result = wide(3, (__int128)5 << 70, -1, (__int128)1 << 64, 2);
    printf("%lx %lx\n", (long)(result >> 64), (long)result);
    return 0;
}
