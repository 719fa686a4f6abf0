// 2^t for t <= 0, as 2^round(t) times a polynomial in t - round(t). Part of simd/body.hpp.

template <class T>
struct Exp2;

// The coefficients interpolate 2^f at Chebyshev nodes of [-1/2, 1/2], and give exactly 1 at 0. The
// cut-offs leave room to multiply the result without reaching slow subnormal numbers.
template <>
struct Exp2<float> {
  static constexpr int kMantissaBits = 23;
  static constexpr float kCutoff = -100;
  static constexpr int kDegree = 5;  // relative error 2e-7
  static constexpr float kCoefficients[] = {0.001338130254505152f, 0.009666368515395013f,
                                            0.05550381013781967f,  0.2402234903802024f,
                                            0.6931471805599483f,   1.0f};
};

template <>
struct Exp2<double> {
  static constexpr int kMantissaBits = 52;
  static constexpr double kCutoff = -900;
  static constexpr int kDegree = 10;  // relative error 6e-16
  static constexpr double kCoefficients[] = {7.070977870963957e-09,
                                             1.0205905413768813e-07,
                                             1.3215451633199157e-06,
                                             1.5252672924850722e-05,
                                             0.00015403530424776564,
                                             0.0013333558200794592,
                                             0.009618129107618665,
                                             0.05550410866465167,
                                             0.24022650695910075,
                                             0.6931471805599462,
                                             1.0};
};

// fraction_of(t) is t - round(t), and scaled(p, t, f) is p 2^(t - f), or 0 below the cut-off.
#ifdef SHIFTMATCH_AVX512
template <class T>
SHIFTMATCH_INLINE Vector<T> fraction_of(const Vector<T>& t) {
  constexpr int kNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
  if constexpr (sizeof(T) == 4) {
    return _mm512_reduce_ps(t, kNearest);
  } else {
    return _mm512_reduce_pd(t, kNearest);
  }
}

template <class T>
SHIFTMATCH_INLINE Vector<T> scaled(const Vector<T>& p, const Vector<T>& t, const Vector<T>& f) {
  const Vector<T> cutoff = broadcast(Exp2<T>::kCutoff);
  if constexpr (sizeof(T) == 4) {
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(t, cutoff, _CMP_GT_OQ), p, t - f);
  } else {
    return _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(t, cutoff, _CMP_GT_OQ), p, t - f);
  }
}
#else
// Adding this rounds to a whole number, and leaves that number in the lowest bits.
template <class T>
constexpr T kRounder = T(std::uint64_t{3} << (Exp2<T>::kMantissaBits - 1));

template <class T>
SHIFTMATCH_INLINE Vector<T> fraction_of(const Vector<T>& t) {
  return t - ((t + kRounder<T>)-kRounder<T>);
}

template <class T>
SHIFTMATCH_INLINE Vector<T> scaled(const Vector<T>& p, const Vector<T>& t, const Vector<T>&) {
  const Bits<T> bits = Bits<T>(p) + (Bits<T>(t + kRounder<T>) << Exp2<T>::kMantissaBits);
  return Vector<T>(bits & Bits<T>(t > Exp2<T>::kCutoff));
}
#endif

// Independent polynomials side by side hide the latency of each one's chain. Chain c is half c % 2
// of row c / 2.
constexpr int kChains = kManyRegisters ? 6 : 4;

template <class T>
SHIFTMATCH_INLINE void exp2_in_place(Vector<T> (&t)[kChains]) {
  using E = Exp2<T>;
  Vector<T> fraction[kChains], power[kChains];
  SHIFTMATCH_UNROLL
  for (int c = 0; c < kChains; ++c) {
    fraction[c] = fraction_of<T>(t[c]);
    power[c] = broadcast(E::kCoefficients[0]);
  }
  SHIFTMATCH_UNROLL
  for (int k = 1; k <= E::kDegree; ++k) {
    SHIFTMATCH_UNROLL
    for (int c = 0; c < kChains; ++c) power[c] = power[c] * fraction[c] + E::kCoefficients[k];
  }
  SHIFTMATCH_UNROLL
  for (int c = 0; c < kChains; ++c) t[c] = scaled<T>(power[c], t[c], fraction[c]);
}
