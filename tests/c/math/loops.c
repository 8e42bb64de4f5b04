/* A loop over an array for each function of the C library, and one that calls any function once for each element. */
#include "functions.h"
#include <tgmath.h>

#define LOOP(name, expression, Float) \
  static Float one_##name(Float x, Float y) { return expression; } \
  void name(Float *restrict to, const Float *xs, const Float *ys, long count) { \
    for (long i = 0; i < count; i++) to[i] = one_##name(xs[i], ys[i]); \
  }
#define BOTH(name, expression) LOOP(name##_f32, expression, float) LOOP(name##_f64, expression, double)
FUNCTIONS(BOTH)

#define CALLS(name, Float) \
  void name(Float *to, const Float *xs, const Float *ys, long count, Float (*function)(Float, Float)) { \
    for (long i = 0; i < count; i++) to[i] = function(xs[i], ys[i]); \
  }
CALLS(call_each_f32, float)
CALLS(call_each_f64, double)
