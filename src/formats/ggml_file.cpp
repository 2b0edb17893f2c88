#include "formats/ggml_file.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "formats/stored_tensors.h"

namespace puna {
namespace {

constexpr std::string_view signature = "lmgg";
constexpr std::string_view silero_name = "silero-16k";

class Reader {
 public:
  explicit Reader(std::span<const std::byte> file) : file_(reinterpret_cast<const char*>(file.data()), file.size()) {
    if (!file_.starts_with(signature))
      fail("expected one of whisper.cpp's files, but it is {}", describe_contents(file));
  }

  bool is_silero() const { return file_.size() > 8 && file_.substr(8).starts_with(silero_name); }

  std::string_view take(size_t size, std::string_view what) {
    if (size > file_.size() - position_) {
      fail("{} needs {} bytes at offset {}, but the file ends at {}; it is cut off or corrupt", what, size, position_,
           file_.size());
    }
    return file_.substr(std::exchange(position_, position_ + size), size);
  }

  size_t number(std::string_view what, size_t most = INT32_MAX) {
    uint32_t value = 0;
    std::memcpy(&value, take(sizeof(value), what).data(), sizeof(value));
    if (value > most) fail("{} should be at most {}, but is {}", what, most, value);
    return value;
  }

  /// They go on to the end of the file.
  std::vector<TensorRecord> tensors() {
    std::vector<TensorRecord> records;
    while (position_ < file_.size()) {
      if (records.size() == most_tensors_per_file) fail("there are more than {} tensors", most_tensors_per_file);
      Shape shape(number("a tensor's rank", 4));
      const size_t name_size = number("the length of a tensor's name", 256);
      const size_t type = number("a tensor's type");
      for (size_t& extent : shape) extent = number("a tensor's dimension");
      std::ranges::reverse(shape);
      const std::string name(take(name_size, "a tensor's name"));
      records.push_back({name, find_tensor_type(static_cast<uint32_t>(type)), std::move(shape), position_});
      if (records.back().type == nullptr) fail("tensor {} has the unknown type {}", quote(name), type);
      take(stored_bytes(records.back()), "tensor " + quote(name));
    }
    return records;
  }

 private:
  std::string_view file_;
  size_t position_ = signature.size();
};

FileHeader read_whisper(std::span<const std::byte> file) {
  Reader reader(file);
  if (reader.is_silero()) fail("it finds speech but does not transcribe; give it as --vad-model");
  FileHeader header;
  Metadata& settings = header.metadata;
  settings.set("model_type", std::string("whisper"));
  for (const char* key : {"vocab_size", "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers",
                          "max_target_positions", "decoder_width", "decoder_attention_heads", "decoder_layers",
                          "num_mel_bins", "file_type"}) {
    settings.set(key, static_cast<int64_t>(reader.number(key)));
  }
  // The mel filters are those of a formula.
  const size_t bands = reader.number("the number of mel filters", 1024);
  if (bands != static_cast<size_t>(settings.get<int64_t>("num_mel_bins")))
    fail("it is in the older GGML format, and is no Whisper model; other models should be GGUF files");
  reader.take(bands * reader.number("the size of a mel filter") * sizeof(float), "the mel filters");
  std::vector<std::string> tokens(reader.number("the number of tokens", size_t{1} << 20));
  for (std::string& token : tokens) token = reader.take(reader.number("a token's length", 1024), "a token");
  settings.set(ggml_tokens_key, std::move(tokens));
  header.tensors = reader.tensors();
  if (header.tensors.empty()) fail("it has no tensors");
  // The blocks of quantized types had another layout before May 2023.
  if (settings.get<int64_t>("file_type") / 1000 != 2 &&
      std::ranges::any_of(header.tensors, [](const TensorRecord& record) { return !record.type->is_float(); })) {
    fail("it was quantized by an early whisper.cpp, in a layout that is no longer read; download it again");
  }
  return header;
}

FileHeader read_silero(std::span<const std::byte> file) {
  Reader reader(file);
  if (!reader.is_silero()) fail("expected a Silero VAD model, such as ggml-silero-v6.2.0.bin");
  // The name, the version, and sizes that the tensors state again.
  reader.take(sizeof(int32_t) + silero_name.size() + 22 * sizeof(int32_t), "the header");
  return {.tensors = reader.tensors()};
}

}  // namespace

bool is_ggml_file(const std::filesystem::path& path) {
  const MappedFile file(path);
  return file.bytes().size() >= signature.size() &&
         std::memcmp(file.bytes().data(), signature.data(), signature.size()) == 0;
}

Checkpoint open_whisper_file(const std::filesystem::path& path) { return open_stored_tensors(path, read_whisper); }
Checkpoint open_silero_file(const std::filesystem::path& path) { return open_stored_tensors(path, read_silero); }

}  // namespace puna
