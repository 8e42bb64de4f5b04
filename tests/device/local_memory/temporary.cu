#include "common.h"

struct Captures { float a, b, c, d; };

__device__ float combine(Captures c);

__global__ void run(float *out, float x) { *out = combine({x, x * x, *out, x * x}); }
