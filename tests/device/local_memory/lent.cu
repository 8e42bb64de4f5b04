#include "common.h"

__device__ float weight(const Weights *t, long i);

__global__ void run(Weights t, float *out) { out[THREAD] = weight(&t, THREAD); }
