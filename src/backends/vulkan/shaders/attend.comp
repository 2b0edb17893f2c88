#version 460
// Paged flash attention. A workgroup has a few queries of one key head, and its split's share of the chunks of 128
// keys. For a chunk, each thread first scores one key for all the queries, and then adds up one octet of some of the
// values.
#define ARGUMENTS AttendArguments
#include "common.glsl"
#include "activations.glsl"
#include "stream.glsl"
#include "cache.glsl"

layout(constant_id = 5) const uint queries = 4;

/// A masked score is far below this, so its share is 0 even while no other has been seen.
const float lowest = -1e30;
const uint lanes = threads / value_octets;

shared vec4 asked[queries][2 * key_octets];
shared float shares[threads * (queries > 8 ? queries : 8)];
shared float maxima[queries][subgroups];
shared uvec4 spans[queries];  // each one's sequence, index, first key and end

uint group_heads;
float highest[queries];
float totals[queries];
mat2x4 sums[queries];

uint row_of(uint query) { return (group().x * queries + query) / group_heads; }
uint head_of(uint query) { return group().y * group_heads + (group().x * queries + query) % group_heads; }

void load_queries(uint count) {
  for (uint index = thread(); index < queries * 2 * key_octets; index += threads) {
    const uint query = index / (2 * key_octets);
    const uint line = index % (2 * key_octets);
    const uint first = (row_of(query) * given.heads + head_of(query)) * key_size;
    vec4 values = vec4(0);
    [[unroll]] for (uint step = 0; step < 4; ++step) {
      if (query < count && 4 * line + step < key_size) values[step] = Floats(given.queries).at[first + 4 * line + step];
    }
    asked[query][line] = values * given.scale;
  }
  if (thread() < queries) {
    const Place place = place_of(row_of(min(thread(), count - 1)));
    spans[thread()] =
        uvec4(place.sequence, place.index, max(place.key_begin, place.index + 1 - min(place.index + 1, given.window)),
              min(place.key_end, place.index + given.window));
  }
  barrier();
}

float finish_score(float score, uint query, uint key) {
  const uvec4 span = spans[query];
  if (key < span.z || key >= span.w) return -3e38;
  if (is_given(given.chosen) &&
      (Words(given.chosen).at[row_of(query) * given.chosen_width + key / 32] >> key % 32 & 1) == 0)
    return -3e38;
  if (given.cap > 0) score = given.cap * hyperbolic_tangent(score / given.cap);
  const int distance = clamp(int(key) - int(span.y), -given.reach, given.reach);
  return score + or_zero(given.distance_bias, head_of(query) * (2 * given.reach + 1) + given.reach + distance);
}

void score_chunk(uint sequence, uint chunk, uvec2 keys, uvec2 own_queries) {
  const uint key = chunk * threads + thread();
  const bool is_seen = key >= keys.x && key < keys.y;
  float scores[queries];
  [[unroll]] for (uint query = 0; query < queries; ++query)
    scores[query] = 0;
  if (is_seen) {
    const Address part = keys_of(block_of(sequence, key / page_tokens), group().y);
    const uint token = key % page_tokens;
    for (uint octet = 0; octet < key_octets; ++octet) {
      const mat2x4 own =
          read_octet(key_type, part, key_slot(token, octet), scale_slot(key_type, key_octets, token, octet), octet);
      [[unroll]] for (uint query = 0; query < queries; ++query)
        scores[query] += dot(own[0], asked[query][2 * octet]) + dot(own[1], asked[query][2 * octet + 1]);
    }
  }
  [[unroll]] for (uint query = 0; query < queries; ++query) {
    const bool is_own = is_seen && query >= own_queries.x && query < own_queries.y;
    scores[query] = is_own ? finish_score(scores[query], query, key) : -3e38;
    const float largest = subgroupMax(scores[query]);
    if (gl_SubgroupInvocationID == 0) maxima[query][gl_SubgroupID] = largest;
  }
  barrier();
  [[unroll]] for (uint query = 0; query < queries; ++query) {
    float largest = highest[query];
    for (uint index = 0; index < subgroups; ++index) largest = max(largest, maxima[query][index]);
    const float kept = exp(highest[query] - largest);
    const float share = scores[query] < lowest ? 0 : exp(scores[query] - largest);
    highest[query] = largest;
    totals[query] = totals[query] * kept + share;
    sums[query] *= kept;
    shares[thread() * queries + query] = share;
  }
  barrier();
}

void add_values(uint sequence, uint chunk, uvec2 keys) {
  const uint octet = thread() % value_octets;
  const uint lane = thread() / value_octets;
  const uint end = lane < lanes ? min(keys.y, (chunk + 1) * threads) : 0;
  for (uint key = max(keys.x, chunk * threads) + lane; key < end; key += lanes) {
    const uint token = key % page_tokens;
    const mat2x4 own = read_octet(value_type, values_of(block_of(sequence, key / page_tokens), group().y),
                                  value_slot(token, octet), scale_slot(value_type, value_octets, token, octet), octet);
    [[unroll]] for (uint query = 0; query < queries; ++query)
      sums[query] += shares[key % threads * queries + query] * own;
  }
}

void write_parts(uvec2 own_queries) {
  for (uint query = own_queries.x; query < own_queries.y; ++query) {
    mat2x4 sum;
    vec2 figures;
    // Indexing by a variable would take the arrays out of the registers.
    [[unroll]] for (uint index = 0; index < queries; ++index) {
      if (index != query) continue;
      sum = sums[index];
      figures = vec2(highest[index], totals[index]);
    }
    figures.y = sum_of_all(figures.y);
    [[unroll]] for (uint index = 0; index < 8; ++index)
      shares[8 * thread() + index] = sum[index / 4][index % 4];
    barrier();
    const uint number = (group().z * given.rows + row_of(query)) * given.heads + head_of(query);
    FloatResults part = FloatResults(advance(given.parts, number, 4 * (value_size + 2)));
    for (uint column = thread(); column < value_size; column += threads) {
      float total = 0;
      for (uint lane = 0; lane < lanes; ++lane) total += shares[8 * lane * value_octets + column];
      part.at[column] = total;
    }
    if (thread() < 2) part.at[value_size + thread()] = thread() == 0 ? figures.x : figures.y;
  }
}

void work() {
  group_heads = given.heads / grid.y;
  const uint count = min(queries, given.rows * group_heads - group().x * queries);
  load_queries(count);
  // One sequence at a time, so that a fault in one cannot reach another.
  for (uvec2 own = uvec2(0); own.x < count; own.x = own.y) {
    const uint sequence = spans[own.x].x;
    uvec2 keys = spans[own.x].zw;
    for (; own.y < count && spans[own.y].x == sequence; ++own.y)
      keys = uvec2(min(keys.x, spans[own.y].z), max(keys.y, spans[own.y].w));
    [[unroll]] for (uint query = 0; query < queries; ++query) {
      highest[query] = lowest;
      totals[query] = 0;
      sums[query] = mat2x4(0);
    }
    for (uint chunk = keys.x / threads + group().z; chunk * threads < keys.y; chunk += grid.z) {
      score_chunk(sequence, chunk, keys, own);
      add_values(sequence, chunk, keys);
    }
    write_parts(own);
  }
}
