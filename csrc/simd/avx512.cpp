// The primitives on 64-byte vectors.
#if defined(__x86_64__)
#include <immintrin.h>

#include "simd/target.hpp"

#define SHIFTMATCH_AVX512

namespace shiftmatch::simd {

SHIFTMATCH_TARGET_BEGIN("avx512f,avx512dq,avx2,fma")
namespace {
constexpr Index kVectorBytes = 64;
#include "simd/body.hpp"
}  // namespace
SHIFTMATCH_TARGET_END

const Table kAvx512 = {"avx512", kPrimitives<float>, kPrimitives<double>};

}  // namespace shiftmatch::simd
#endif
