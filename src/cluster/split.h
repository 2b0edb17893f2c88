#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "program/program.h"

// A model that is too large for one device is split among members: the GPUs of a process, or the ranks of a job. Each
// makes its own share of the same recorded program, and the shares meet in Exchange ops. The first member leads, and
// its share has all the outputs. Every share has all the inputs and stream groups, so one block table serves them all.
namespace puna::cluster {

enum class SplitMode : uint8_t { none, layer, tensor };
inline constexpr std::array<std::string_view, 3> split_mode_names = {"none", "layer", "tensor"};

struct Split {
  std::span<const double> proportions;  // by member, each above 0
  std::string_view members;             // what they are, for messages: "ranks" or "GPUs"
};

/// Each member gets a run of whole layers, so that the bytes of their weights are in proportion. Those in the program's
/// host share do not count. The second member has the first layers and the leader the last, so that a step flows one
/// way and ends where its outputs are wanted. Fails if there are too many members.
Program share_by_layer(const Program& program, const Split& split, size_t member);

/// Each member gets a part of every layer: some heads, some columns of a feed-forward block, some experts and some of
/// the vocabulary. All compute what is small or cannot be cut. Fails if there are too many members.
Program share_by_tensor(const Program& program, const Split& split, size_t member);

}  // namespace puna::cluster
