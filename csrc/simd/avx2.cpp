// The primitives on 32-byte vectors.
#if defined(__x86_64__)
#include "simd/target.hpp"

namespace shiftmatch::simd {

SHIFTMATCH_TARGET_BEGIN("avx2,fma")
namespace {
constexpr Index kVectorBytes = 32;
#include "simd/body.hpp"
}  // namespace
SHIFTMATCH_TARGET_END

const Table kAvx2 = {"avx2", kPrimitives<float>, kPrimitives<double>};

}  // namespace shiftmatch::simd
#endif
