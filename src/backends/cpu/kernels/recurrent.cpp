// The recurrences. Each column of a state depends on no other, so a lane takes one through all its cells.
#include "backends/cpu/kernels/vectors.h"

namespace puna::cpu::PUNA_ISA {
namespace {

/// Enough that no sum waits for its last addition.
constexpr size_t scan_vectors = 4;

/// The step is a copy, so that no store can be thought to change it.
template <size_t vectors>
PUNA_INLINE void scan_strip(const ScanStep step, size_t first, size_t available, float* state, float* output) {
  Floats inputs[vectors];
  Floats sums[vectors];
  PUNA_UNROLL
  for (size_t vector = 0; vector < vectors; ++vector) {
    const Floats x = load_some(step.x + first + vector * lanes, available);
    inputs[vector] = x * step.step;
    sums[vector] = x * step.skip;
  }
  for (size_t cell = 0; cell < step.state_size; ++cell) {
    const Floats b = broadcast(step.b[cell]);
    const Floats c = broadcast(step.c[cell]);
    PUNA_UNROLL
    for (size_t vector = 0; vector < vectors; ++vector) {
      float* cells = state + cell * step.head_size + first + vector * lanes;
      const Floats next = multiply_add(load_some(cells, available), broadcast(step.decay), inputs[vector] * b);
      store_some(cells, next, available);
      sums[vector] = multiply_add(next, c, sums[vector]);
    }
  }
  PUNA_UNROLL
  for (size_t vector = 0; vector < vectors; ++vector)
    store_some(output + first + vector * lanes, sums[vector], available);
}

void scan(const ScanStep& step, float* state, float* output) {
  size_t first = 0;
  for (; first + scan_vectors * lanes <= step.head_size; first += scan_vectors * lanes)
    scan_strip<scan_vectors>(step, first, lanes, state, output);
  for (; first < step.head_size; first += lanes) scan_strip<1>(step, first, step.head_size - first, state, output);
}

/// With a series for the logarithm, which is within 1e-8 for what it gets here.
PUNA_INLINE Floats softplus(Floats x) {
  const Floats small = exponential_of_small(lesser(x, -x));
  const Floats ratio = small / (small + 2.0F);
  Floats series{};
  PUNA_UNROLL
  for (int power = 15; power > 0; power -= 2)
    series = multiply_add(series, ratio * ratio, broadcast(2.0F / static_cast<float>(power)));
  return multiply_add(series, ratio, greater(x, Floats{}));
}

void scan_cells(const CellScan& scan) {
  for (size_t first = 0; first < scan.columns; first += lanes) {
    const size_t available = scan.columns - first;
    for (size_t token = 0; token < scan.tokens; ++token) {
      const float* b = scan.b + token * scan.stride;
      const Floats x = load_some(scan.x + token * scan.stride + first, available);
      const Floats step = greater(softplus(load_some(scan.steps + token * scan.width + first, available) +
                                           load_some(scan.step_bias + first, available)),
                                  broadcast(scan.least_step));
      Floats sum = x * load_some(scan.skip + first, available);
      for (size_t cell = 0; cell < scan.state_size; ++cell) {
        const size_t place = cell * scan.width + first;
        const Floats kept = exponential(step * load_some(scan.decay + place, available));
        const Floats next = multiply_add(load_some(scan.state + place, available), kept, x * step * b[cell]);
        store_some(scan.state + place, next, available);
        sum = multiply_add(next, broadcast(b[scan.state_size + cell]), sum);
      }
      store_some(scan.output + token * scan.width + first, sum, available);
    }
  }
}

void keep_cells(const float* steps, const float* step_bias, float decay, const float* key, size_t size, float* kept) {
  for (size_t first = 0; first < size; first += lanes) {
    const size_t available = size - first;
    const Floats shares =
        exponential(softplus(load_some(steps + first, available) + load_some(step_bias + first, available)) * decay);
    store_some(kept + first, shares, available);
    store_some(kept + size + first, shares * load_some(key + first, available), available);
  }
}

/// A strip stays in the first cache for all the tokens. The pass that changes it also finds what it recalls for the
/// next key, in the order in which the first token finds that alone.
template <bool is_by_cell>
PUNA_INLINE void follow_strip(const DeltaRun& run, size_t first, size_t columns) {
  const auto recalling_key = [&](size_t token) PUNA_INLINE_LAMBDA {
    return is_by_cell ? run.kept_cells + (2 * token + 1) * run.key_size : run.keys + token * run.stride;
  };
  float* const state = run.state + first * run.key_size;
  const size_t available[panel_vectors] = {columns, columns - lesser(columns, lanes)};
  Floats recalled[panel_vectors] = {};
  for (size_t cell = 0; cell < run.key_size; ++cell) {
    __builtin_prefetch(state + (run.key_size + cell) * columns);
    PUNA_UNROLL
    for (size_t vector = 0; vector < panel_vectors; ++vector) {
      recalled[vector] = multiply_add(load_some(state + cell * columns + vector * lanes, available[vector]),
                                      broadcast(recalling_key(0)[cell]), recalled[vector]);
    }
  }
  const size_t cells = run.key_size;
  for (size_t token = 0; token < run.tokens; ++token) {
    const DeltaFactors factors = run.factors[token];
    const float* query = run.queries + token * run.stride;
    const float* key = run.keys + token * run.stride;
    const float* next_key = recalling_key(lesser(token + 1, run.tokens - 1));
    const float* kept_cells = is_by_cell ? run.kept_cells + 2 * token * cells : nullptr;
    Floats changes[panel_vectors];
    Floats sums[panel_vectors] = {};
    PUNA_UNROLL
    for (size_t vector = 0; vector < panel_vectors; ++vector) {
      const Floats values = load_some(run.values + token * run.stride + first + vector * lanes, available[vector]);
      changes[vector] =
          (values - recalled[vector] * (factors.kept * factors.key_scale)) * (factors.rate * factors.key_scale);
      recalled[vector] = Floats{};
    }
    for (size_t cell = 0; cell < cells; ++cell) {
      const Floats kept = broadcast(is_by_cell ? kept_cells[cell] : factors.kept);
      const Floats own_key = broadcast(key[cell]);
      const Floats own_query = broadcast(query[cell]);
      const Floats own_next_key = broadcast(next_key[cell]);
      PUNA_UNROLL
      for (size_t vector = 0; vector < panel_vectors; ++vector) {
        float* address = state + cell * columns + vector * lanes;
        const Floats next = multiply_add(changes[vector], own_key, load_some(address, available[vector]) * kept);
        store_some(address, next, available[vector]);
        sums[vector] = multiply_add(next, own_query, sums[vector]);
        recalled[vector] = multiply_add(next, own_next_key, recalled[vector]);
      }
    }
    PUNA_UNROLL
    for (size_t vector = 0; vector < panel_vectors; ++vector) {
      store_some(run.output + token * run.output_stride + first + vector * lanes, sums[vector] * factors.query_scale,
                 available[vector]);
    }
  }
}

template <bool is_by_cell>
void follow_strips(const DeltaRun& run) {
  size_t first = 0;
  for (; first + panel_rows <= run.value_size; first += panel_rows) follow_strip<is_by_cell>(run, first, panel_rows);
  if (first < run.value_size) follow_strip<is_by_cell>(run, first, run.value_size - first);
}

void delta(const DeltaRun& run) { run.kept_cells != nullptr ? follow_strips<true>(run) : follow_strips<false>(run); }

template <size_t vectors, bool erases>
PUNA_INLINE void scan_keys_strip(const KeyValueStep step, size_t first, size_t available, float* state, float* output) {
  Floats recalled[vectors] = {};
  for (size_t cell = 0; erases && cell < step.size; ++cell) {
    PUNA_UNROLL
    for (size_t vector = 0; vector < vectors; ++vector) {
      recalled[vector] = multiply_add(load_some(state + cell * step.size + first + vector * lanes, available),
                                      broadcast(-step.erased[cell]), recalled[vector]);
    }
  }
  Floats values[vectors];
  Floats sums[vectors] = {};
  PUNA_UNROLL
  for (size_t vector = 0; vector < vectors; ++vector)
    values[vector] = load_some(step.value + first + vector * lanes, available);
  for (size_t cell = 0; cell < step.size; ++cell) {
    const Floats kept = broadcast(step.kept[cell]);
    const Floats key = broadcast(step.key[cell]);
    const Floats query = broadcast(step.query[cell]);
    const Floats removed = broadcast(erases ? step.removed[cell] : 0);
    PUNA_UNROLL
    for (size_t vector = 0; vector < vectors; ++vector) {
      float* cells = state + cell * step.size + first + vector * lanes;
      const Floats old = load_some(cells, available);
      Floats next = multiply_add(old, kept, values[vector] * key);
      if (erases) next = multiply_add(recalled[vector], removed, next);
      store_some(cells, next, available);
      sums[vector] = multiply_add(erases ? next : old, query, sums[vector]);
    }
  }
  PUNA_UNROLL
  for (size_t vector = 0; vector < vectors; ++vector)
    store_some(output + first + vector * lanes, sums[vector], available);
}

template <bool erases>
void scan_keys_strips(const KeyValueStep& step, float* state, float* output) {
  size_t first = 0;
  for (; first + scan_vectors * lanes <= step.size; first += scan_vectors * lanes)
    scan_keys_strip<scan_vectors, erases>(step, first, lanes, state, output);
  for (; first < step.size; first += lanes) scan_keys_strip<1, erases>(step, first, step.size - first, state, output);
}

void scan_keys(const KeyValueStep& step, float* state, float* output) {
  step.erased != nullptr ? scan_keys_strips<true>(step, state, output) : scan_keys_strips<false>(step, state, output);
}

void summarize(const float* values, const float* scores, const float* bias, size_t count, float* means,
               float* log_weights) {
  for (size_t first = 0; first < count; first += lanes) {
    const size_t available = count - first;
    const Floats score = load_some(scores + first, available) + load_some(bias + first, available);
    const Floats lead = load_some(log_weights + first, available) - score;
    const Floats mean = load_some(means + first, available);
    store_some(means + first, mean + (load_some(values + first, available) - mean) / (1.0F + exponential(lead)),
               available);
    store_some(log_weights + first, score + softplus(lead), available);
  }
}

}  // namespace

void add_recurrent_kernels(Kernels& table) {
  table.recurrent = {scan, scan_cells, delta, scan_keys, summarize, keep_cells};
}

}  // namespace puna::cpu::PUNA_ISA
