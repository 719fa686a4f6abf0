// Compiles a stretch of code for one instruction set.
//
// Library headers must be read before that stretch opens. Otherwise the linker may keep an AVX copy
// of one of their inline functions, and older CPUs would crash in it.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "simd/table.hpp"

#define SHIFTMATCH_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define SHIFTMATCH_UNROLL _Pragma("GCC unroll 32")
#define SHIFTMATCH_INLINE inline __attribute__((always_inline))

#ifdef __clang__
#define SHIFTMATCH_TARGET_BEGIN(features) \
  SHIFTMATCH_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define SHIFTMATCH_TARGET_END _Pragma("clang attribute pop")
#else
#define SHIFTMATCH_TARGET_BEGIN(features) \
  _Pragma("GCC push_options") SHIFTMATCH_PRAGMA(GCC target(features))
#define SHIFTMATCH_TARGET_END _Pragma("GCC pop_options")
#endif
