#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/token.h"
#include "program/expert_cache_options.h"
#include "program/ops.h"

namespace puna {

/// Streams whose blocks are taken and given back together, and so share a block table: all the fixed ones, or all
/// the paged ones of one window and ratio.
struct StreamGroup {
  Value blocks;
  std::vector<Stream> streams;
  bool is_read_again = false;  // by a head for drafts, which starts from the last token that it has had

  bool is_paged() const { return streams.front().shape.is_paged(); }
  size_t window() const { return streams.front().shape.window; }
  size_t ratio() const { return streams.front().shape.ratio; }
  size_t block_tokens() const { return streams.front().shape.block_tokens(); }
};

/// What stays on the last device, the host, although one before it could have it.
struct HostShare {
  std::set<std::string, std::less<>> weights;  // by name; an op goes there if any of its weights does
  bool has_state = false;                      // of all layers
  bool lends = true;                           // its matrices to the first device, for large steps
  ExpertCacheOptions expert_cache{.bytes = 0};
};

/// A flat list of ops, recorded once for a model and replayed at each step.
struct Program {
  std::vector<Op> ops;
  std::map<std::string, Value, std::less<>> inputs;
  std::map<std::string, Value, std::less<>> outputs;
  std::vector<StreamGroup> groups;
  std::map<int, size_t> id_counts;  // for each value that picks rows of a table, how many it has
  bool is_causal = true;            // if not, a sequence is read in one step, and each token sees all of it
  /// Of a model with an encoder. A sequence is the source, which goes through that stage in one step, then this token,
  /// and then the reply.
  std::optional<Token> reply_start;
  bool generates = false;  // it has the output "logits", or is a share of a program that has
  HostShare host_share;
  /// For the input "adapter_scales", in the rows of a sequence that has none of its own.
  std::vector<float> adapter_scales;
  int value_count = 0;
  int stream_count = 0;

  /// An encoder may read the input "features" in place of tokens. Its source then has a negative token for each row,
  /// which only tells it from others, and any token may start the reply.
  bool has_encoder() const { return reply_start || inputs.contains("features"); }
  Value new_value(Rows rows, size_t width, Stage stage = Stage::main) { return {value_count++, rows, width, stage}; }
};

}  // namespace puna
