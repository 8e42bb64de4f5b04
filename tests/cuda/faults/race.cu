__global__ void shift(int *data) {
  int next = data[(threadIdx.x + 1) % 64];
  data[threadIdx.x] = next;
}

int main() {
  int *data;
  cudaMalloc(&data, 64 * sizeof(int));
  cudaMemset(data, 0, 64 * sizeof(int));
  shift<<<1, 64>>>(data);
}
// stops: race
// stops: race.cu:3
// stops: race.cu:2
