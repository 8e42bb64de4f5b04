/* Measures errors in ULP against the C library in a wider type: double for float, and long double for double. */
#include "functions.h"
#include <float.h>
#include <stdint.h>
#include <string.h>
#include <tgmath.h>

/* The greatest power of two that is not above a positive normal number. */
static double binade(double x) {
  uint64_t bits;
  memcpy(&bits, &x, sizeof bits);
  bits &= 0x7ff0000000000000;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/* An infinity counts as the power of two after the greatest number. The unit is that of the smaller of the two numbers, so an
   error below 1 means that the result is one of the two floats around the true value. */
#define ERROR(Float, Wide, PREFIX) \
  static inline double error_##Float(Float found, Wide exact) { \
    if (isnan(found) || isnan(exact)) return isnan(found) && isnan(exact) ? 0 : INFINITY; \
    if (!signbit(found) != !signbit(exact)) return INFINITY; \
    Wide limit = (Wide)2 * binade(PREFIX##_MAX), a = fabs((Wide)found), b = fabs(exact); \
    a = a < limit ? a : limit, b = b < limit ? b : limit; \
    Wide least = a < b ? a : b; \
    double size = least < PREFIX##_MIN ? PREFIX##_MIN : least > PREFIX##_MAX ? PREFIX##_MAX : least; \
    return fabs(a - b) / binade(size) / PREFIX##_EPSILON; \
  }
ERROR(float, double, FLT)
ERROR(double, long double, DBL)

/* Gives the position of the worst result, and its error. */
#define WORST(name, expression, Float, Wide) \
  long name(const Float *found, const Float *xs, const Float *ys, long count, double *worst) { \
    long at = 0; \
    double most = 0; \
    for (long i = 0; i < count; i++) { \
      Wide x = xs[i], y = ys[i]; \
      double error = error_##Float(found[i], expression); \
      if (error > most) most = error, at = i; \
    } \
    *worst = most; \
    return at; \
  }
#define BOTH(name, expression) WORST(name##_f32, expression, float, double) WORST(name##_f64, expression, double, long double)
FUNCTIONS(BOTH)
