// The primitives of simd/table.hpp, written once. Each instruction set's file includes this inside
// its own unnamed namespace, after it has defined kVectorBytes.

// clang-format off
#include "simd/vector.hpp"
#include "simd/exp2.hpp"
#include "simd/powers.hpp"
#include "simd/tiles.hpp"
#include "simd/fused.hpp"
#include "simd/scans.hpp"
// clang-format on

template <class T>
constexpr Primitives<T> kPrimitives = {
    kWidth<T>,         centre<T>,      dots<T>,        row_dots<T>,        distances<T>,
    exp2_tile<T>,      exp2_scaled<T>, exp2_sum<T>,    exp2_from_peaks<T>, dots_exp2_sum<T>,
    dots_exp2_keep<T>, weigh<T>,       lane_maxima<T>, sum_rows<T>,        sum_lanes<T>,
    sum_lanes_once<T>, sum_pairs<T>,   add_scaled<T>,  add_rows<T>,        step_and_choose<T>,
    choose_partner<T>};
