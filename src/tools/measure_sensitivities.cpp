#include <algorithm>
#include <set>

#include "base/progress.h"
#include "tools/calibrate.h"
#include "tools/convert.h"
#include "tools/scores.h"
#include "tools/type_choice.h"

namespace puna {
namespace {

using Names = std::set<std::string, std::less<>>;

/// Coarse enough to stand out from the rounding of the arithmetic, and fine enough to act in proportion.
const TensorType* probe_type(const Tensor& tensor) { return fitting_type(types::q3_k, tensor.columns()); }

/// The first and the last block are unlike their neighbours, so each is a run of its own.
size_t run_of(size_t block, size_t blocks, size_t runs) {
  if (blocks <= runs || block == 0) return block;
  return block + 1 == blocks ? runs - 1 : 1 + (block - 1) * (runs - 2) / (blocks - 2);
}

std::vector<Names> list_probes(Program program, const Checkpoint& checkpoint, size_t runs) {
  Names names;
  size_t blocks = 0;
  for (Op& op : program.ops) {
    for (const Weight* weight : matrices_of(op)) {
      const auto whole = checkpoint.tensors.find((*weight)->name);
      if (whole == checkpoint.tensors.end() || !takes_any_type(whole->second) ||
          whole->second.columns() != (*weight)->columns() || probe_type(**weight) == nullptr)
        continue;
      names.insert(whole->first);
      if (const std::optional<BlockName> name = parse_block_name(whole->first))
        blocks = std::max(blocks, name->block + 1);
    }
  }
  std::map<std::pair<std::string, size_t>, Names> groups;
  for (const std::string& name : names) {
    const BlockName parts = parse_block_name(name).value_or(BlockName{0, name});
    groups[{parts.pattern, run_of(parts.block, blocks, runs)}].insert(name);
  }
  std::vector<Names> probes;
  probes.reserve(groups.size());
  for (auto& [key, group] : groups) probes.push_back(std::move(group));
  return probes;
}

Program with_rounded(Program program, const Names& names, Quantizer& quantizer, const Importance& importance) {
  std::map<Weight, Weight> rounded;  // so that tied weights stay tied
  for (Op& op : program.ops) {
    for (Weight* weight : matrices_of(op)) {
      if (!names.contains((*weight)->name)) continue;
      Weight& own = rounded[*weight];
      if (!own) own = std::make_shared<const Tensor>(quantizer.quantize(**weight, *probe_type(**weight), importance));
      *weight = own;
    }
  }
  return program;
}

}  // namespace

void measure_sensitivities(TextModel& model, const Checkpoint& checkpoint, const TextChunks& chunks,
                           const ProbeOptions& options, Quantizer& quantizer, Importance& importance) {
  const std::vector<Names> probes = list_probes(model.program(), checkpoint, options.runs);
  const size_t count = std::min(options.chunks, chunks.count());
  Progress progress("measuring sensitivity", (probes.size() + 1) * count * chunks.size, 0, Progress::Unit::tokens);
  Scorer scorer(model, chunks, options.threads);
  std::map<size_t, std::vector<float>> bases;  // by chunk, from all over the text
  std::unique_ptr<Decoder> decoder = model.load_next(model.program());
  for (size_t index = 0; index < count; ++index) {
    const size_t chunk = (2 * index + 1) * chunks.count() / (2 * count);
    bases[chunk] = scorer.log_probabilities(*decoder, chunk);
    progress.advance(chunks.size);
  }
  for (const Names& names : probes) {
    decoder.reset();
    decoder = model.load_next(with_rounded(model.program(), names, quantizer, importance));
    double divergence = 0;
    for (const auto& [chunk, base] : bases) {
      divergence += estimate(scorer.score(*decoder, chunk, base),
                             [](const TokenScore& score) -> double { return score.divergence; })
                        .mean /
                    static_cast<double>(count);
      progress.advance(chunks.size);
    }
    double error = std::numeric_limits<float>::min();
    for (const std::string& name : names) {
      const Tensor& tensor = checkpoint.tensors.at(name);
      error += rounding_errors(tensor, std::array{probe_type(tensor)}, importance).front();
    }
    for (const std::string& name : names) importance.sensitivities[name] = divergence / error;
  }
}

}  // namespace puna
