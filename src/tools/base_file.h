#pragma once

#include "base/files.h"
#include "base/mapped_file.h"
#include "tools/text_model.h"

// llama-perplexity's file of a base model's log-probabilities. After "_logits_" it has the size of a chunk, that of the
// vocabulary and the count of chunks, in 32 bits, and the tokens. Each scored row is then a step and a least value, as
// floats, and 16 bits of steps for each token, padded to an even count.
namespace puna {

class BaseWriter {
 public:
  BaseWriter(const std::filesystem::path& path, const TextChunks& chunks, size_t vocabulary_size);

  void write(std::span<const float> log_probabilities);
  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
  size_t vocabulary_size_;
};

class BaseReader {
 public:
  explicit BaseReader(const std::filesystem::path& path);

  const TextChunks& chunks() const { return chunks_; }
  size_t vocabulary_size() const { return vocabulary_size_; }
  std::vector<float> log_probabilities(size_t chunk) const;

 private:
  MappedFile file_;
  TextChunks chunks_;
  size_t vocabulary_size_ = 0;
  size_t rows_offset_ = 0;
};

}  // namespace puna
