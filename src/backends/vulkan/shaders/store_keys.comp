#version 460
// A workgroup for each head of a token: first those of its queries, then of its keys, then of its values.
#define ARGUMENTS StoreKeysArguments
#include "common.glsl"
#include "stream.glsl"
#include "cache.glsl"

shared float head[8 * (key_octets > value_octets ? key_octets : value_octets)];

void load(Address source, uint index, uint size) {
  for (uint column = thread(); column < (size + 7) / 8 * 8; column += threads)
    head[column] = column < size ? Floats(source).at[index * size + column] : 0;
  barrier();
}

void normalize_and_rotate(Address norm) {
  if (is_given(norm)) {
    float squares = 0;
    for (uint column = thread(); column < key_size; column += threads) squares += head[column] * head[column];
    const float scale = inversesqrt(sum_of_all(squares) / key_size + given.epsilon);
    for (uint column = thread(); column < key_size; column += threads) head[column] *= scale * Floats(norm).at[column];
    barrier();
  }
  Floats angles = Floats(advance(given.angles, group().y, 8 * given.pairs));
  for (uint pair = thread(); pair < given.pairs; pair += threads) {
    const uvec2 columns = given.are_adjacent != 0 ? uvec2(2 * pair, 2 * pair + 1) : uvec2(pair, given.pairs + pair);
    const vec2 both = vec2(head[columns.x], head[columns.y]);
    const vec2 turned = both * angles.at[pair] + vec2(-both.y, both.x) * angles.at[given.pairs + pair];
    head[columns.x] = turned.x;
    head[columns.y] = turned.y;
  }
  barrier();
}

/// The value of the largest magnitude gets the lowest number.
float scale_of(uint run, uint size, float limit) {
  float largest = 0;
  for (uint column = run * cache_run; column < min((run + 1) * cache_run, size); ++column)
    largest = abs(head[column]) > abs(largest) || isnan(head[column]) ? head[column] : largest;
  return round_to_half(largest / -limit);
}

uint to_brain_float(float value) {
  const uint bits = floatBitsToUint(value);
  return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

void write_octet(uint type, uint size, Address part, uint slot, uint token) {
  WordResults words = WordResults(part);
  const uint octet = thread();
  const uint octets = (size + 7) / 8;
  if (octet >= octets) return;
  if (type < q8_cache) {
    for (uint pair = 0; pair < 4; ++pair) {
      const vec2 both = vec2(head[8 * octet + 2 * pair], head[8 * octet + 2 * pair + 1]);
      words.at[4 * slot + pair] =
          type == f16_cache ? pack_halves(both.x, both.y) : to_brain_float(both.x) | to_brain_float(both.y) << 16;
    }
    return;
  }
  const uint bits = 4 * octet_words(type);
  const float limit = 1u << (bits - 1);
  const float scale = scale_of(octet / 4, size, limit);
  for (uint word = 0; word < octet_words(type); ++word) {
    uint codes = 0;
    for (uint index = 0; index < 32 / bits; ++index) {
      const float code =
          scale == 0 ? 0 : clamp(roundEven(head[8 * octet + 4 * word + index] / scale), -limit, limit - 1);
      codes = bitfieldInsert(codes, uint(int(code)), int(bits * index), int(bits));
    }
    words.at[octet_words(type) * slot + word] = codes;
  }
  if (octet % 8 == 0)
    words.at[scale_slot(type, octets, token, octet)] = packHalf2x16(vec2(scale, scale_of(octet / 4 + 1, size, limit)));
}

void work() {
  const uint row = group().y;
  if (group().x < given.heads) {
    const uint index = row * given.heads + group().x;
    load(given.queries, index, key_size);
    normalize_and_rotate(given.query_norm);
    for (uint column = thread(); column < key_size; column += threads)
      FloatResults(given.result).at[index * key_size + column] = head[column];
    return;
  }
  const Place place = place_of(row);
  if (place.index >= place.key_end) return;
  const uint key_head = (group().x - given.heads) % given.key_heads;
  const uint token = place.index % page_tokens;
  const Address block = block_of(place.sequence, place.index / page_tokens);
  if (group().x < given.heads + given.key_heads) {
    load(given.keys, row * given.key_heads + key_head, key_size);
    normalize_and_rotate(given.key_norm);
    write_octet(key_type, key_size, keys_of(block, key_head), key_slot(token, thread()), token);
  } else {
    load(given.values, row * given.key_heads + key_head, value_size);
    write_octet(value_type, value_size, values_of(block, key_head), value_slot(token, thread()), token);
  }
}
