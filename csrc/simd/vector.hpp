// Vector types and their few helpers. Part of simd/body.hpp.

template <class T>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kVectorBytes)));
};
template <class T>
using Vector = typename VectorOf<T>::Type;
// Unsigned lanes of T's size, for work on the bits.
template <class T>
using Bits = Vector<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

#ifdef SHIFTMATCH_AVX512
constexpr bool kManyRegisters = true;
#else
constexpr bool kManyRegisters = false;
#endif

template <class T>
constexpr Index kLanes = kVectorBytes / sizeof(T);
template <class T>
constexpr Index kWidth = 2 * kLanes<T>;
template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

template <class T>
SHIFTMATCH_INLINE Vector<T> load(const T* from) {
  Vector<T> vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class T>
SHIFTMATCH_INLINE void store(T* to, const Vector<T>& vector) {
  std::memcpy(to, &vector, sizeof vector);
}

template <class T>
SHIFTMATCH_INLINE Vector<T> broadcast(T value) {
  return value - Vector<T>{};
}

template <class V>
SHIFTMATCH_INLINE V larger(const V& a, const V& b) {
  return a > b ? a : b;
}

template <class V>
SHIFTMATCH_INLINE V smaller(const V& a, const V& b) {
  return a < b ? a : b;
}

// Adds by halves, which takes log(lanes) dependent steps.
template <class T, Index kBytes = kVectorBytes>
SHIFTMATCH_INLINE T sum_of_lanes(const void* vector) {
  if constexpr (kBytes == 2 * sizeof(T)) {
    T pair[2];
    std::memcpy(pair, vector, kBytes);
    return pair[0] + pair[1];
  } else {
    typedef T Half __attribute__((vector_size(kBytes / 2)));
    Half halves[2];
    std::memcpy(halves, vector, kBytes);
    const Half sum = halves[0] + halves[1];
    return sum_of_lanes<T, kBytes / 2>(&sum);
  }
}

template <class T>
SHIFTMATCH_INLINE void add_to(T* to, const Vector<T>& vector) {
  store<T>(to, load(to) + vector);
}
