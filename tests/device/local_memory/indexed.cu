#include "common.h"

__global__ void run(Weights t, float *out) { out[THREAD] = t.w[THREAD & 63]; }
