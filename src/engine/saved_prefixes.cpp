#include "engine/saved_prefixes.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/mapped_file.h"

namespace puna {
namespace {

constexpr std::string_view magic = "PUNAPRFX";
constexpr uint64_t version = 1;

class Writer {
 public:
  explicit Writer(const std::filesystem::path& path) : file_(path) {}

  void write(std::span<const std::byte> bytes) {
    file_.write(bytes);
    hash_.add(bytes);
    size_ += bytes.size();
  }
  void write(uint64_t number) { write(std::as_bytes(std::span(&number, 1))); }

  size_t commit() {
    write(hash_.value());
    file_.commit();
    return size_;
  }

 private:
  AtomicFile file_;
  Hash hash_;
  size_t size_ = 0;
};

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path)
      : name_(path.filename().string()), file_(path), rest_(file_.bytes()) {
    if (rest_.size() < magic.size() || std::memcmp(take(magic.size()).data(), magic.data(), magic.size()) != 0) {
      fail("{} is not a file of cached prompts that puna wrote", quote(name_));
    }
    if (const uint64_t found = number(); found != version) {
      fail("{} has version {} of the format, but this puna reads version {}", quote(name_), found, version);
    }
    require(rest_.size() >= sizeof(uint64_t));
    rest_ = rest_.first(rest_.size() - sizeof(uint64_t));
    Hash hash;
    hash.add(file_.bytes().first(size() - sizeof(uint64_t)));
    const uint64_t checksum = hash.value();
    require(std::memcmp(&checksum, rest_.data() + rest_.size(), sizeof(checksum)) == 0);
  }

  size_t size() const { return file_.bytes().size(); }
  void require(bool is_sound) const {
    if (!is_sound) fail("{} is cut off or damaged", quote(name_));
  }

  std::span<const std::byte> take(size_t count, size_t item_bytes = 1) {
    require(count <= rest_.size() / item_bytes);
    return std::exchange(rest_, rest_.subspan(count * item_bytes)).first(count * item_bytes);
  }

  uint64_t number() {
    uint64_t value = 0;
    std::memcpy(&value, take(sizeof(value)).data(), sizeof(value));
    return value;
  }

  std::vector<Token> tokens() {
    const std::span<const std::byte> bytes = take(number(), sizeof(Token));
    require(!bytes.empty());
    std::vector<Token> result(bytes.size() / sizeof(Token));
    std::memcpy(result.data(), bytes.data(), bytes.size());
    return result;
  }

 private:
  std::string name_;
  MappedFile file_;
  std::span<const std::byte> rest_;
};

template <typename Visit>
void for_each_block(const Sequence& state, const BlockPool& pool, const Visit& visit) {
  for (size_t group = 0; group < pool.groups().size(); ++group) {
    for (const int32_t block : state.blocks(group)) {
      if (block != BlockPool::none) visit(group, block);
    }
  }
}

/// The states in the file's order, until the pool is full.
std::vector<Sequence> read_states(Reader& reader, std::span<const std::vector<Token>> lists, Scheduler& scheduler) {
  struct Full {};
  BlockPool& pool = scheduler.decoder().pool();
  std::vector<std::vector<int32_t>> blocks(pool.groups().size());  // by group and number in the file
  const auto next_block = [&](size_t group) {
    const uint64_t number = reader.number();
    reader.require(number <= blocks[group].size());
    if (number < blocks[group].size()) {
      pool.share(group, blocks[group][number]);
    } else {
      const std::span<const std::byte> bytes = reader.take(pool.block_bytes(group));
      while (pool.free_blocks(group) == 0) {
        if (!scheduler.prefixes().evict()) throw Full();
      }
      pool.write(group, blocks[group].emplace_back(pool.take(group)), bytes);
    }
    return blocks[group][number];
  };
  std::vector<Sequence> states;
  try {
    for (const std::vector<Token>& tokens : lists)
      states.emplace_back(pool, tokens.size(), scheduler.decoder().source_length(tokens), next_block);
  } catch (const Full&) {
    // The file starts with the states that matter most.
  }
  return states;
}

/// The first ones that the pool can hold together, each before those that it starts.
std::vector<std::vector<Token>> choose_stale(std::vector<std::vector<Token>> lists, const DecoderLimits& limits) {
  std::vector<std::vector<Token>> chosen;
  size_t total = 0;
  for (std::vector<Token>& tokens : lists) {
    tokens.resize(std::min(tokens.size(), limits.context));
    const auto place = std::ranges::lower_bound(chosen, tokens);
    const auto shared = [&](const std::vector<Token>& other) {
      return static_cast<size_t>(std::ranges::mismatch(tokens, other).in1 - tokens.begin());
    };
    total += tokens.size() -
             std::max(place == chosen.begin() ? 0 : shared(place[-1]), place == chosen.end() ? 0 : shared(*place));
    if (total > limits.pool_tokens) break;
    chosen.insert(place, std::move(tokens));
  }
  return chosen;
}

}  // namespace

uint64_t state_fingerprint(Decoder& decoder, uint64_t model) {
  Hash hash;
  hash.add(std::to_string(model));
  if (!decoder.is_causal()) return hash.value();
  std::vector<Token> tokens(std::min({page_tokens, decoder.vocabulary_size(), decoder.limits().context}));
  std::iota(tokens.begin(), tokens.end(), 0);
  if (const std::optional<Token> start = decoder.reply_start()) {
    std::ranges::replace(tokens, *start, *start == 0 ? tokens.back() : 0);
    tokens.back() = *start;
  }
  Sequence probe = decoder.new_sequence();
  decoder.extend(probe, tokens);
  for (const StreamGroup& group : decoder.pool().groups()) hash.add(fmt::format("window {}", group.window()));
  for_each_block(probe, decoder.pool(), [&](size_t group, int32_t block) {
    std::vector<std::byte> bytes(decoder.pool().block_bytes(group));
    decoder.pool().read(group, block, bytes);
    hash.add(bytes);
  });
  return hash.value();
}

size_t save_prefixes(std::span<const PrefixTree::Entry> entries, BlockPool& pool, uint64_t fingerprint,
                     const std::filesystem::path& path) {
  Writer writer(path);
  writer.write(std::as_bytes(std::span(magic)));
  for (const uint64_t number : {version, fingerprint, uint64_t{entries.size()}}) writer.write(number);
  for (const PrefixTree::Entry& entry : entries) {
    writer.write(entry.tokens.size());
    writer.write(std::as_bytes(std::span(entry.tokens)));
  }
  std::vector<std::unordered_map<int32_t, uint64_t>> numbers(pool.groups().size());
  std::vector<std::byte> bytes;
  for (const PrefixTree::Entry& entry : entries) {
    for_each_block(entry.state, pool, [&](size_t group, int32_t block) {
      const auto [number, is_new] = numbers[group].try_emplace(block, numbers[group].size());
      writer.write(number->second);
      if (!is_new) return;
      bytes.resize(pool.block_bytes(group));
      pool.read(group, block, bytes);
      writer.write(bytes);
    });
  }
  return writer.commit();
}

LoadedPrefixes load_prefixes(Scheduler& scheduler, uint64_t fingerprint, const std::filesystem::path& path) {
  Reader reader(path);
  const bool is_current = reader.number() == fingerprint;
  std::vector<std::vector<Token>> lists;
  for (uint64_t count = reader.number(); count > 0; --count) lists.push_back(reader.tokens());
  const Decoder& decoder = scheduler.decoder();
  for (const std::vector<Token>& tokens : lists) decoder.check(text_among(tokens));
  LoadedPrefixes loaded{.file_bytes = reader.size(), .first = lists.empty() ? std::vector<Token>() : lists.front()};
  const size_t context = decoder.limits().context;
  if (is_current && std::ranges::all_of(lists, [&](const auto& tokens) {
        return tokens.size() <= context && decoder.can_start(tokens);
      })) {
    const std::vector<Sequence> states = read_states(reader, lists, scheduler);
    for (size_t index = states.size(); index-- > 0;) scheduler.prefixes().insert(lists[index], states[index]);
  } else if (decoder.is_causal()) {
    // The file has no pixels to compute an image from.
    for (std::vector<Token>& tokens : lists) tokens.erase(std::ranges::find_if_not(tokens, is_text), tokens.end());
    std::erase(lists, std::vector<Token>());
    loaded.stale = choose_stale(std::move(lists), decoder.limits());
    std::erase_if(loaded.stale, [&](const auto& tokens) { return !decoder.can_start(tokens); });
  }
  return loaded;
}

}  // namespace puna
