__global__ void clear(int *data) {
  data[threadIdx.x] = 0;
}

int main() {
  int *data;
  cudaMalloc(&data, 60 * sizeof(int));
  clear<<<1, 64>>>(data);
}
// stops: out of bounds
// stops: past_the_end.cu:2
