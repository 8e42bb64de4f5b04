#include "common.h"

static __device__ __attribute__((noinline)) float weight(Weights t, long i) { return t.w[i & 63]; }

__global__ void run(Weights t, float *out) { out[THREAD] = weight(t, THREAD); }
