// The primitives on 16-byte vectors, which every supported CPU has: SSE2 or NEON.
#include "simd/target.hpp"

namespace shiftmatch::simd {
namespace {
constexpr Index kVectorBytes = 16;
#include "simd/body.hpp"
}  // namespace

const Table kBaseline = {"baseline", kPrimitives<float>, kPrimitives<double>};

}  // namespace shiftmatch::simd
