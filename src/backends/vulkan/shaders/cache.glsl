// A page holds the keys and then the values of each head. Each is cut into octets of 8 columns, padded with zeros.
// Keys lie as [octet][token] and values as [token][octet], since threads take a key each, but an octet of the values.
// Any scales follow as halves, two runs to a word, as [word][token].
const uint f16_cache = 0, bf16_cache = 1, q8_cache = 2, q4_cache = 3;
const uint cache_run = 32;

layout(constant_id = 1) const uint key_size = 8;
layout(constant_id = 2) const uint value_size = 8;
layout(constant_id = 3) const uint key_type = 0;
layout(constant_id = 4) const uint value_type = 0;
const uint key_octets = (key_size + 7) / 8;
const uint value_octets = (value_size + 7) / 8;

uint octet_words(uint type) { return type == q4_cache ? 1 : type == q8_cache ? 2 : 4; }
uint scale_words(uint type, uint octets) { return type >= q8_cache ? (octets + 7) / 8 : 0; }
uint part_bytes(uint type, uint octets) {
  return 4 * page_tokens * (octets * octet_words(type) + scale_words(type, octets));
}

Address keys_of(Address block, uint head) {
  return advance(block, head, part_bytes(key_type, key_octets) + part_bytes(value_type, value_octets));
}
Address values_of(Address block, uint head) {
  return advance(keys_of(block, head), 1, part_bytes(key_type, key_octets));
}

uint key_slot(uint token, uint octet) { return octet * page_tokens + token; }
uint value_slot(uint token, uint octet) { return token * value_octets + octet; }
uint scale_slot(uint type, uint octets, uint token, uint octet) {
  return (octets * octet_words(type) + octet / 8) * page_tokens + token;
}

mat2x4 read_octet(uint type, Address part, uint slot, uint scale_place, uint octet) {
  if (type == f16_cache) {
    const uvec4 words = Lines(part).at[slot];
    return mat2x4(unpackHalf2x16(words.x), unpackHalf2x16(words.y), unpackHalf2x16(words.z), unpackHalf2x16(words.w));
  }
  if (type == bf16_cache) {
    const uvec4 words = Lines(part).at[slot];
    const uvec4 shifts = uvec4(16, 0, 16, 0);
    return mat2x4(uintBitsToFloat(words.xxyy << shifts & 0xffff0000u),
                  uintBitsToFloat(words.zzww << shifts & 0xffff0000u));
  }
  const vec2 scales = unpackHalf2x16(Words(part).at[scale_place]);
  const float scale = octet % 8 < 4 ? scales.x : scales.y;
  if (type == q8_cache) {
    const ivec2 words = ivec2(WordPairs(part).at[slot]);
    const ivec4 shifts = ivec4(24, 16, 8, 0);
    return scale * mat2x4(vec4(words.xxxx << shifts >> 24), vec4(words.yyyy << shifts >> 24));
  }
  const ivec4 word = ivec4(Integers(part).at[slot]);
  return scale * mat2x4(vec4(word << ivec4(28, 24, 20, 16) >> 28), vec4(word << ivec4(12, 8, 4, 0) >> 28));
}
