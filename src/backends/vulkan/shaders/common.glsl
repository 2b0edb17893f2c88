// A shader names its ARGUMENTS, and then includes this. Memory is reached by address, so no buffer range limits it.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require

// Not every device has 64-bit integers.
#define Address uvec2
#include "arguments.h"

layout(local_size_x = threads) in;
layout(constant_id = 0) const uint subgroup_size = 32;
const uint subgroups = threads / subgroup_size;

layout(push_constant, std430) uniform Push {
  Grid grid;
  ARGUMENTS given;
};

#define VIEW(name, qualifiers, element, alignment) \
  layout(buffer_reference, std430, buffer_reference_align = alignment) qualifiers buffer name { element at[]; }
VIEW(Floats, readonly, float, 4);
VIEW(Integers, readonly, int, 4);
VIEW(Words, readonly, uint, 4);
VIEW(WordPairs, readonly, uvec2, 8);
VIEW(Lines, readonly, uvec4, 16);
VIEW(FloatLines, readonly, vec4, 16);
VIEW(FloatResults, , float, 4);
VIEW(WordResults, writeonly, uint, 4);

bool is_given(Address address) { return (address.x | address.y) != 0; }

/// The product may pass 32 bits.
Address advance(Address address, uint count, uint stride) {
  uint high, low, carry;
  umulExtended(count, stride, high, low);
  low = uaddCarry(address.x, low, carry);
  return Address(low, address.y + high + carry);
}

float or_zero(Address values, uint index) { return is_given(values) ? Floats(values).at[index] : 0; }

uint group_number() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }
uvec3 group() {
  return uvec3(group_number() % grid.x, group_number() / grid.x % grid.y, group_number() / grid.x / grid.y);
}

/// Neighbours by this number are neighbours in a subgroup, which gl_LocalInvocationIndex does not promise.
uint thread() { return gl_SubgroupID * subgroup_size + gl_SubgroupInvocationID; }
/// For a shader with a thread for each element.
uint element() { return group_number() * threads + thread(); }

shared float subgroup_results[subgroups];

/// Every thread of the workgroup calls these.
float sum_of_all(float value) {
  value = subgroupAdd(value);
  barrier();
  if (gl_SubgroupInvocationID == 0) subgroup_results[gl_SubgroupID] = value;
  barrier();
  value = 0;
  for (uint index = 0; index < subgroups; ++index) value += subgroup_results[index];
  return value;
}

float largest_of_all(float value) {
  value = subgroupMax(value);
  barrier();
  if (gl_SubgroupInvocationID == 0) subgroup_results[gl_SubgroupID] = value;
  barrier();
  for (uint index = 0; index < subgroups; ++index) value = max(value, subgroup_results[index]);
  return value;
}

/// Over runs of `size` neighbours, a power of two that is at most a subgroup.
float sum_of_team(float value, uint size) {
  [[unroll]] for (uint distance = 1; distance < size; distance *= 2)
    value += subgroupShuffleXor(value, distance);
  return value;
}

/// To the nearest half. Some devices' packHalf2x16 rounds towards zero.
float round_to_half(float value) {
  if (abs(value) < 1.0 / 16384) return roundEven(value * 16777216.0) / 16777216.0;
  const uint bits = floatBitsToUint(value);
  return isnan(value) ? value : uintBitsToFloat((bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffu);
}

uint pack_halves(float low, float high) { return packHalf2x16(vec2(round_to_half(low), round_to_half(high))); }

void work();

void main() {
  if (group_number() < grid.count) work();
}
