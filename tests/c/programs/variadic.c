// Variadic definitions, with more arguments than there are registers.
#include <stdarg.h>
#include <stdio.h>

struct Mixed { int count; double weight; };
struct Large { long words[4]; };

static double sum(const char *kinds, va_list list) {
    double total = 0;
    for (; *kinds; kinds++) {
        switch (*kinds) {
        case 'i': total += va_arg(list, int); break;
        case 'd': total += va_arg(list, double); break;
        case 'm': total += va_arg(list, struct Mixed).weight; break;
        case 'l': total += va_arg(list, struct Large).words[3]; break;
        case 'w': total += (long)(va_arg(list, __int128) >> 64); break;
        }
        total *= 2;
    }
    return total;
}

static double sum_twice(const char *kinds, ...) {
    va_list list, again;
    va_start(list, kinds);
    va_copy(again, list);
    double total = sum(kinds, list) + sum(kinds, again);
    va_end(again);
    va_end(list);
    return total;
}

void say(const char *format, ...) {
    va_list list;
    va_start(list, format);
    vprintf(format, list);
    va_end(list);
}

int main(void) {
    struct Mixed mixed = {1, 0.5};
    struct Large large = {{1, 2, 3, 4}};
    __int128 wide = (__int128)7 << 64;
    double (*volatile indirect)(const char *, ...) = sum_twice;
    say("%g %s\n", sum_twice(""), "none");
    say("%g\n", sum_twice("iiiiiiiidddddddddd", 1, 2, 3, 4, 5, 6, 7, 8, .1, .2, .3, .4, .5, .6, .7, .8, .9, 1.));
    say("%g\n", sum_twice("mlwiwilwm", mixed, large, wide, 1, wide, 2, large, wide, mixed));
    say("%g\n", indirect("idl", (char)-3, 1.5f, large));
    return 0;
}
