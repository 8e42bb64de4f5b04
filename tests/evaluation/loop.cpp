// The same function as loop.ir.
using u64 = unsigned long long;

constexpr u64 mix(u64 trips) {
  u64 hash = 1;
  for (u64 i = 0; i < trips; ++i) hash = (hash ^ (hash >> 7)) * 31 + i;
  return hash;
}

u64 probe() {
  constexpr u64 result = mix(3000000);
  return result;
}
