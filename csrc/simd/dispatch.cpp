// Chooses the instruction set at run time.
#include <atomic>
#include <stdexcept>

#include "simd/table.hpp"

namespace shiftmatch::simd {
namespace {

std::vector<const Table*> runnable_tables() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
      return {&kAvx512, &kAvx2, &kBaseline, &kAvx512OnAvx2};
    }
    return {&kAvx2, &kBaseline, &kAvx512OnAvx2};
  }
#endif
  return {&kBaseline};
}

std::atomic<const Table*>& chosen() {
  static std::atomic<const Table*> table{runnable_tables().front()};
  return table;
}

}  // namespace

std::vector<std::string> supported() {
  std::vector<std::string> names;
  for (const Table* table : runnable_tables()) names.emplace_back(table->name);
  return names;
}

const Table& active() { return *chosen().load(); }

void activate(const std::string& name) {
  for (const Table* table : runnable_tables()) {
    if (name == table->name) return chosen().store(table);
  }
  throw std::invalid_argument("This CPU does not run the instruction set '" + name + "'.");
}

}  // namespace shiftmatch::simd
