__device__ int bias();

__global__ void square(int *data) { data[threadIdx.x] = data[threadIdx.x] * data[threadIdx.x] + bias(); }
static __global__ void step(int *data) { data[threadIdx.x] *= 10; }

void finish(int *data) { step<<<1, 4>>>(data); }
