#version 460
// One workgroup sorts the items by expert and cuts them into tiles. Their order within an expert may vary, and no
// result depends on it.
#define ARGUMENTS GroupArguments
#include "common.glsl"

shared uint places[most_experts];

/// Past the last, for one that is not held.
uint expert_of(uint item) {
  return is_given(given.choices) ? Words(given.choices).at[item] - given.first_expert : item % given.experts;
}

void work() {
  WordResults groups = WordResults(given.groups);
  for (uint expert = thread(); expert < given.experts; expert += threads) places[expert] = 0;
  barrier();
  for (uint item = thread(); item < given.items; item += threads) {
    const uint expert = expert_of(item);
    if (expert < given.experts) atomicAdd(places[expert], 1);
  }
  barrier();
  if (thread() == 0) {
    uint tile = 0;
    uint place = 0;
    for (uint expert = 0; expert < given.experts; ++expert) {
      const uint count = places[expert];
      places[expert] = place;
      for (uint done = 0; done < count; done += tile_side, ++tile) {
        groups.at[3 * tile] = expert;
        groups.at[3 * tile + 1] = place + done;
        groups.at[3 * tile + 2] = min(tile_side, count - done);
      }
      place += count;
    }
    for (; tile < given.tiles; ++tile) {
      groups.at[3 * tile] = 0;
      groups.at[3 * tile + 2] = 0;
    }
  }
  barrier();
  for (uint item = thread(); item < given.items; item += threads) {
    const uint expert = expert_of(item);
    if (expert < given.experts) groups.at[3 * given.tiles + atomicAdd(places[expert], 1)] = item;
  }
}
