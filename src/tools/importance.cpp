#include "tools/importance.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace puna {
namespace {

/// A column that the text never used may be used by another text. This share of the median is added to each.
constexpr double least_importance = 0.01;

}  // namespace

void Importance::add(const Importance& other) {
  for (const auto& [name, entry] : other.entries) {
    const auto [place, is_new] = entries.try_emplace(name, entry);
    if (is_new) continue;
    Entry& own = place->second;
    if (own.counts.size() == 1) own.counts.resize(entry.counts.size(), own.counts.front());
    if (own.sums.size() != entry.sums.size() || (entry.counts.size() != 1 && entry.counts.size() != own.counts.size()))
      fail("the importance matrices differ in the size of {}; they are for different models", quote(name));
    std::ranges::transform(own.sums, entry.sums, own.sums.begin(), std::plus());
    for (size_t matrix = 0; matrix < own.counts.size(); ++matrix)
      own.counts[matrix] += entry.counts[matrix % entry.counts.size()];
  }
  sensitivities.insert(other.sensitivities.begin(), other.sensitivities.end());
  texts.insert(texts.end(), other.texts.begin(), other.texts.end());
  chunks += other.chunks;
  chunk_tokens = other.chunk_tokens;
}

void Importance::check(const Checkpoint& model) const {
  for (const auto& [name, entry] : entries) {
    const auto found = model.tensors.find(name);
    // Older programs gave a tied head a name of its own.
    if (found == model.tensors.end() && name == "output.weight") continue;
    if (found == model.tensors.end() || found->second.shape.size() < 2)
      fail("the importance matrix is for another model: this one has no matrix {}", quote(name));
    const Tensor& tensor = found->second;
    const size_t size = tensor.elements() / tensor.shape[tensor.shape.size() - 2];
    if (entry.sums.size() != size)
      fail("the importance matrix is for another model: it has {} values for {}, not {}", entry.sums.size(), name,
           size);
  }
}

std::vector<float> Importance::of_columns(const Tensor& tensor) const {
  const auto entry = entries.find(tensor.name);
  if (entry == entries.end()) return {};
  std::vector<float> shares;
  for (std::span<const double> rest = entry->second.sums; !rest.empty(); rest = rest.subspan(tensor.columns())) {
    const std::span<const double> sums = rest.first(tensor.columns());
    const double mean = std::reduce(sums.begin(), sums.end()) / static_cast<double>(sums.size());
    std::vector<double> sorted(sums.begin(), sums.end());
    const auto median = sorted.begin() + std::ssize(sorted) / 2;
    std::ranges::nth_element(sorted, median);
    // The mean may be all but that of a few columns.
    const double least = least_importance * std::max(*median, mean / 10000);
    for (const double sum : sums) shares.push_back(static_cast<float>(mean > 0 ? (sum + least) / mean : 1));
  }
  return shares;
}

}  // namespace puna
