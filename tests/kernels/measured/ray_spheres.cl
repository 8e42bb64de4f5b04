// grid 16 16  block 16 16  spheres f32 96  depths f32 65536 out  n 256  count 24
// The nearest sphere along each ray. Neighbouring rays mostly miss together, so whole vectors can skip the square root.
kernel void k(global const float *spheres, global float *depths, int n, int count) {
  int column = get_global_id(0), row = get_global_id(1);
  float dx = (float)column / n - 0.5f, dy = (float)row / n - 0.5f, squared = dx * dx + dy * dy + 1, nearest = 100;
  for (int s = 0; s < count; s++) {
    float x = 4 * spheres[4 * s] - 2, y = 4 * spheres[4 * s + 1] - 2, z = 4 + spheres[4 * s + 2];
    float radius = 0.1f + 0.3f * spheres[4 * s + 3], along = x * dx + y * dy + z;
    float discriminant = along * along - squared * (x * x + y * y + z * z - radius * radius);
    if (discriminant < 0) continue;
    float depth = (along - sqrt(discriminant)) / squared;
    if (depth < nearest) nearest = depth;
  }
  depths[row * n + column] = nearest;
}
