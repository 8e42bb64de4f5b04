// The same function as recursion.ir.
using u64 = unsigned long long;

constexpr u64 tree(u64 n, u64 path) {
  if (n < 2) return path ^ n;
  return tree(n - 1, path * 2) + tree(n - 2, path * 2 + 1);
}

u64 probe() {
  constexpr u64 result = tree(29, 1);
  return result;
}
