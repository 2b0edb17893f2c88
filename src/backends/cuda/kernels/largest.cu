// The largest values of a row, by a search for the rank of the last of them, one byte at a time.
#include "backends/cuda/kernels/common.h"

namespace puna::cuda {
namespace {

constexpr int warps = LargestArguments::threads / warp_lanes;

struct Search {
  int32_t counts[256];
  int32_t above[warps];
  int32_t equal[warps];
  uint32_t rank;
  int32_t wanted;  // of the values that have that rank
};
static_assert(sizeof(Search) == LargestArguments::shared_bytes);

PUNA_DEVICE void find_last_rank(const float* row, int width, int count, Search& search) {
  // Each thread has a value as high as this, so few pass it and have to be counted.
  uint32_t own_best = 0;
  for (int column = thread_index(); column < width; column += block_threads())
    own_best = greater(own_best, rank_of(row[column]));
  const uint32_t floor = count <= block_threads() ? warp_least(gather_warps(warp_least(own_best))) : 0;
  if (thread_index() == 0) {
    search.rank = 0;
    search.wanted = count;
  }
  for (int shift = 24; shift >= 0; shift -= 8) {
    sync_block();
    if (thread_index() < 256) search.counts[thread_index()] = 0;
    sync_block();
    const uint32_t known = search.rank >> shift >> 8;
    for (int column = thread_index(); column < width; column += block_threads()) {
      const uint32_t rank = rank_of(row[column]);
      if (rank >= floor && rank >> shift >> 8 == known) atomic_add(search.counts + (rank >> shift & 255), 1);
    }
    sync_block();
    if (thread_index() != 0) continue;
    uint32_t byte = 255;
    while (search.counts[byte] < search.wanted) search.wanted -= search.counts[byte--];
    search.rank |= byte << shift;
  }
  sync_block();
}

}  // namespace

PUNA_KERNEL(largest, LargestArguments, LargestArguments::threads, 1) {
  take_turn();
  auto& search = *reinterpret_cast<Search*>(shared_memory());
  const float* row = arguments.input + times(block_x(), arguments.width);
  int32_t* output = arguments.output + times(2 * block_x(), arguments.count);
  find_last_rank(row, arguments.width, arguments.count, search);

  // Each warp takes a range of columns: first to count what it keeps, and then to write that in its place.
  const int range = count_parts(arguments.width, block_threads()) * warp_lanes;
  const int end = lesser((warp_index() + 1) * range, arguments.width);
  int above = 0;
  int equal = 0;
  const auto walk = [&](bool writes) {
    for (int first = warp_index() * range; first < end; first += warp_lanes) {
      const int column = first + lane_index();
      const uint32_t rank = column < end ? rank_of(row[column]) : 0;
      const uint32_t are_above = vote(rank > search.rank);
      const uint32_t are_equal = vote(rank == search.rank);
      const uint32_t earlier_lanes = (1U << lane_index()) - 1;
      const int equal_before = equal + count_bits(are_equal & earlier_lanes);
      if (writes && (rank > search.rank || (rank == search.rank && equal_before < search.wanted))) {
        const int place = above + count_bits(are_above & earlier_lanes) + lesser(equal_before, search.wanted);
        output[place] = column;
        output[arguments.count + place] = static_cast<int32_t>(bits_of(row[column]));
      }
      above += count_bits(are_above);
      equal += count_bits(are_equal);
    }
  };
  walk(false);
  if (lane_index() == 0) {
    search.above[warp_index()] = above;
    search.equal[warp_index()] = equal;
  }
  sync_block();
  above = equal = 0;
  for (int warp = 0; warp < warp_index(); ++warp) {
    above += search.above[warp];
    equal += search.equal[warp];
  }
  walk(true);
}

}  // namespace puna::cuda
