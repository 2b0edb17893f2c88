#include "tools/base_file.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/pages.h"

namespace puna {
namespace {

struct Header {
  std::array<char, 8> magic = {'_', 'l', 'o', 'g', 'i', 't', 's', '_'};
  uint32_t chunk_size = 0;
  uint32_t vocabulary_size = 0;
  uint32_t chunk_count = 0;
};

struct RowHeader {
  float step;
  float least;
};

/// Below the likeliest token. llama-perplexity keeps 16, and so understates the base's loss on a rare token.
constexpr float kept_range = 32;

size_t row_bytes(size_t vocabulary_size) { return sizeof(RowHeader) + round_up(vocabulary_size, 2) * sizeof(uint16_t); }

}  // namespace

BaseWriter::BaseWriter(const std::filesystem::path& path, const TextChunks& chunks, size_t vocabulary_size)
    : file_(path), vocabulary_size_(vocabulary_size) {
  const Header header{.chunk_size = static_cast<uint32_t>(chunks.size),
                      .vocabulary_size = static_cast<uint32_t>(vocabulary_size),
                      .chunk_count = static_cast<uint32_t>(chunks.count())};
  file_.write(std::as_bytes(std::span(&header, 1)));
  file_.write(std::as_bytes(std::span(chunks.tokens)));
}

void BaseWriter::write(std::span<const float> log_probabilities) {
  std::vector<uint16_t> steps(round_up(vocabulary_size_, 2));
  for (size_t first = 0; first < log_probabilities.size(); first += vocabulary_size_) {
    const std::span<const float> row = log_probabilities.subspan(first, vocabulary_size_);
    const RowHeader header{kept_range / UINT16_MAX, std::ranges::max(row) - kept_range};
    std::ranges::transform(row, steps.begin(), [&](float value) {
      return static_cast<uint16_t>(std::lrint(std::clamp<float>((value - header.least) / header.step, 0, UINT16_MAX)));
    });
    file_.write(std::as_bytes(std::span(&header, 1)));
    file_.write(std::as_bytes(std::span(steps)));
  }
}

BaseReader::BaseReader(const std::filesystem::path& path) : file_(path) {
  Header header{.magic = {}};
  const std::span<const std::byte> bytes = file_.bytes();
  if (bytes.size() >= sizeof(header)) std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.magic != Header().magic || header.chunk_size < 4 || header.vocabulary_size == 0 || header.chunk_count == 0)
    fail(
        "{} is not a file of log-probabilities; write one with --kl-divergence-base alone, or name a model with --base",
        path.string());
  chunks_.size = header.chunk_size;
  vocabulary_size_ = header.vocabulary_size;
  // In floats, since a damaged header could overflow.
  const double chunk_bytes =
      static_cast<double>(chunks_.size * sizeof(Token)) +
      static_cast<double>(chunks_.scored_rows()) * static_cast<double>(row_bytes(vocabulary_size_));
  if (static_cast<double>(bytes.size() - sizeof(header)) < chunk_bytes * header.chunk_count)
    fail("{} is cut off", path.string());
  chunks_.tokens.resize(chunks_.size * header.chunk_count);
  std::memcpy(chunks_.tokens.data(), &bytes[sizeof(header)], chunks_.tokens.size() * sizeof(Token));
  rows_offset_ = sizeof(header) + chunks_.tokens.size() * sizeof(Token);
}

std::vector<float> BaseReader::log_probabilities(size_t chunk) const {
  const size_t size = chunks_.scored_rows() * row_bytes(vocabulary_size_);
  const size_t offset = rows_offset_ + chunk * size;
  std::vector<float> all(chunks_.scored_rows() * vocabulary_size_);
  std::vector<uint16_t> steps(vocabulary_size_);
  for (size_t row = 0; row < chunks_.scored_rows(); ++row) {
    const std::byte* stored = &file_.bytes()[offset + row * row_bytes(vocabulary_size_)];
    RowHeader header{};
    std::memcpy(&header, stored, sizeof(header));
    if (!(std::abs(header.step) < 1 && std::abs(header.least) < 1000))
      fail("the base's log-probabilities are damaged in chunk {}", chunk + 1);
    std::memcpy(steps.data(), stored + sizeof(header), steps.size() * sizeof(uint16_t));
    std::ranges::transform(steps, &all[row * vocabulary_size_],
                           [&](float count) { return header.least + count * header.step; });
  }
  file_.release(offset, size);
  return all;
}

}  // namespace puna
