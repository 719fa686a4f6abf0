// The 64-byte primitives lowered to AVX2: slow, but they can be tested without AVX-512 hardware.
#if defined(__x86_64__)
#include "simd/target.hpp"

// No vector crosses a call: the helpers that pass them are all inlined.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace shiftmatch::simd {

SHIFTMATCH_TARGET_BEGIN("avx2,fma")
namespace {
constexpr Index kVectorBytes = 64;
#include "simd/body.hpp"
}  // namespace
SHIFTMATCH_TARGET_END

const Table kAvx512OnAvx2 = {"avx512-on-avx2", kPrimitives<float>, kPrimitives<double>};

}  // namespace shiftmatch::simd
#endif
