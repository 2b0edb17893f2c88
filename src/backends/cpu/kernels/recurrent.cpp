// The recurrences. Each column of a state depends on no other, so a lane takes one through all its cells.
#include "backends/cpu/kernels/vectors.h"

namespace puna::cpu::PUNA_ISA {
namespace {

void scan(const ScanStep& step, float* state, float* output) {
  for (size_t first = 0; first < step.head_size; first += lanes) {
    const size_t available = step.head_size - first;
    const Floats x = load_some(step.x + first, available);
    const Floats input = x * step.step;
    // Two sums take turns, so that neither waits for its last addition.
    Floats sum = x * step.skip;
    Floats other_sum{};
    for (size_t cell = 0; cell < step.state_size; ++cell) {
      float* cells = state + cell * step.head_size + first;
      const Floats next = multiply_add(load_some(cells, available), broadcast(step.decay), input * step.b[cell]);
      store_some(cells, next, available);
      const Floats added = multiply_add(next, broadcast(step.c[cell]), sum);
      sum = other_sum;
      other_sum = added;
    }
    store_some(output + first, sum + other_sum, available);
  }
}

/// A strip stays in the first cache for all the tokens. The pass that changes it also finds what it recalls for the
/// next key, in the order in which the first token finds that alone.
PUNA_INLINE void follow_strip(const DeltaRun& run, size_t first, size_t columns) {
  float* const state = run.state + first * run.key_size;
  const size_t available[panel_vectors] = {columns, columns - lesser(columns, lanes)};
  Floats recalled[panel_vectors] = {};
  for (size_t cell = 0; cell < run.key_size; ++cell) {
    __builtin_prefetch(state + (run.key_size + cell) * columns);
    PUNA_UNROLL
    for (size_t vector = 0; vector < panel_vectors; ++vector) {
      recalled[vector] = multiply_add(load_some(state + cell * columns + vector * lanes, available[vector]),
                                      broadcast(run.keys[cell]), recalled[vector]);
    }
  }
  const size_t cells = run.key_size;
  for (size_t token = 0; token < run.tokens; ++token) {
    const DeltaFactors factors = run.factors[token];
    const float* query = run.queries + token * run.stride;
    const float* key = run.keys + token * run.stride;
    const float* next_key = token + 1 < run.tokens ? key + run.stride : key;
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
      const Floats own_key = broadcast(key[cell]);
      const Floats own_query = broadcast(query[cell]);
      const Floats own_next_key = broadcast(next_key[cell]);
      PUNA_UNROLL
      for (size_t vector = 0; vector < panel_vectors; ++vector) {
        float* address = state + cell * columns + vector * lanes;
        const Floats next =
            multiply_add(changes[vector], own_key, load_some(address, available[vector]) * factors.kept);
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

void delta(const DeltaRun& run) {
  size_t first = 0;
  for (; first + panel_rows <= run.value_size; first += panel_rows) follow_strip(run, first, panel_rows);
  if (first < run.value_size) follow_strip(run, first, run.value_size - first);
}

}  // namespace

void add_recurrent_kernels(Kernels& table) { table.recurrent = {scan, delta}; }

}  // namespace puna::cpu::PUNA_ISA
