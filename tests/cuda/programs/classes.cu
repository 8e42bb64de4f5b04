// Constructors and destructors of globals, virtual calls, new and delete, and output through a C++ stream.
#include <iostream>

struct Buffer {
  int *data;
  Buffer() { cudaMalloc(&data, 16 * sizeof(int)); }
  ~Buffer() {
    cudaFree(data);
    std::cout << "freed" << std::endl;
  }
} buffer;

struct Shape {
  virtual int corners() const = 0;
  virtual ~Shape() {}
};
struct Square : Shape {
  int corners() const override { return 4; }
};

__global__ void fill(int *data, int value) { data[threadIdx.x] = value * threadIdx.x; }

int next() {
  static int calls = Square().corners();
  return calls++;
}

int main() {
  Shape *shape = new Square;
  int *result = new int[16];
  fill<<<1, 16>>>(buffer.data, shape->corners());
  cudaMemcpy(result, buffer.data, 16 * sizeof(int), cudaMemcpyDeviceToHost);
  next();
  std::cout << result[15] << ' ' << next() << " " << 0.25 << "\n";
  delete[] result;
  delete shape;
}
// prints: 60 5 0.25
// prints: freed
