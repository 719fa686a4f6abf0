// The two scans of an SMO step. Part of simd/body.hpp.

// The largest value seen in each lane, and where. Positions are small enough to be exact in T.
template <class T>
struct Leader {
  Vector<T> value, position;

  SHIFTMATCH_INLINE explicit Leader(T floor)
      : value(broadcast(floor)), position(broadcast(T(-1))) {}

  SHIFTMATCH_INLINE void offer(const Vector<T>& candidate, const Vector<T>& at) {
    position = candidate > value ? at : position;
    value = larger(candidate, value);
  }

  // `position` counts in steps of kWidth from each lane's own first row.
  SHIFTMATCH_INLINE Choice<T> best_with(const Leader& right) const {
    const auto right_leads = right.value > value;
    const Vector<T> values = right_leads ? right.value : value;
    const Vector<T> positions = right_leads ? right.position + T(kLanes<T>) : position;
    Index lane = 0;
    for (Index other = 1; other < kLanes<T>; ++other) {
      lane = values[other] > values[lane] ? other : lane;
    }
    return {positions[lane] < 0 ? -1 : static_cast<Index>(positions[lane]) + lane, values[lane]};
  }
};

template <class T>
Choice<T> step_and_choose(T* gradient, const T* row_i, const T* row_j, T step, const T* rise_bar,
                          Index count) {
  Leader<T> leaders[2] = {Leader<T>(-kInfinity<T>), Leader<T>(-kInfinity<T>)};
  Vector<T> position = {};
  for (Index start = 0; start < count; start += kWidth<T>, position += T(kWidth<T>)) {
    SHIFTMATCH_UNROLL
    for (int v = 0; v < 2; ++v) {
      const Index k = start + v * kLanes<T>;
      const Vector<T> updated = load(gradient + k) - step * (load(row_i + k) - load(row_j + k));
      store<T>(gradient + k, updated);
      leaders[v].offer(updated - load(rise_bar + k), position);
    }
  }
  return leaders[0].best_with(leaders[1]);
}

template <class T>
Choice<T> choose_partner(const T* gradient, const T* fall_bar, const T* row_i, const T* diagonal,
                         Index i, T least_curvature, Index count) {
  Leader<T> leaders[2] = {Leader<T>(0), Leader<T>(0)};
  Vector<T> position = {}, least = broadcast(kInfinity<T>);
  const T gradient_i = gradient[i], diagonal_i = diagonal[i];
  for (Index start = 0; start < count; start += kWidth<T>, position += T(kWidth<T>)) {
    SHIFTMATCH_UNROLL
    for (int v = 0; v < 2; ++v) {
      const Index k = start + v * kLanes<T>;
      const Vector<T> movable = load(gradient + k) + load(fall_bar + k);
      const Vector<T> slope = larger(gradient_i - movable, Vector<T>{});
      const Vector<T> curvature = diagonal_i + load(diagonal + k) - T(2) * load(row_i + k);
      leaders[v].offer(slope * slope / larger(curvature, broadcast(least_curvature)), position);
      least = smaller(movable, least);
    }
  }
  T lowest = least[0];
  for (Index lane = 1; lane < kLanes<T>; ++lane) lowest = smaller<T>(least[lane], lowest);
  return {leaders[0].best_with(leaders[1]).index, lowest};
}
