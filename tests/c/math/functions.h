/* The functions of irc's math library, as C has them: X(name, C's expression in x and y). */
#define FUNCTIONS(X) \
  X(exp, exp(x)) X(exp2, exp2(x)) X(expm1, expm1(x)) X(log, log(x)) X(log2, log2(x)) X(log10, log10(x)) \
  X(log1p, log1p(x)) X(pow, pow(x, y)) X(cbrt, cbrt(x)) X(hypot, hypot(x, y)) X(rsqrt, 1 / sqrt(x)) X(sin, sin(x)) \
  X(cos, cos(x)) X(tan, tan(x)) X(asin, asin(x)) X(acos, acos(x)) X(atan, atan(x)) X(atan2, atan2(x, y)) \
  X(sinh, sinh(x)) X(cosh, cosh(x)) X(tanh, tanh(x)) X(erf, erf(x)) X(round, round(x)) X(rint, rint(x)) \
  X(trunc, trunc(x)) X(copysign, copysign(x, y)) X(fmod, fmod(x, y))
