#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/model_card.h"
#include "runtime/reply_choices.h"
#include "server/adapters.h"
#include "server/metrics.h"
#include "speech/settings.h"

namespace puna::server {

struct ServiceOptions {
  std::vector<std::string> names;  // at least one
  std::string model_path;
  std::string cache_name;               // of its file in `save_folder`
  std::vector<AdapterChoice> adapters;  // as the model was loaded with
  size_t most_waiting = 1024;
  std::filesystem::path save_folder;
  std::filesystem::path media_folder;  // whose images requests may name
  bool fetches_media = false;
  bool shows_metrics = false;
  bool shows_slots = true;

  // What a request gets unless it says otherwise.
  ReplyChoices reply;
  Conversation opening;  // for its template's variables
  ReasoningFormat reasoning = ReasoningFormat::apart;
  bool continues_assistant = true;
  bool is_suffix_first = false;

  bool embeds = false;
  std::optional<Pooling> pooling;
  int embedding_norm = 2;

  speech::Settings speech{.beams = 1, .samples = 2};
  std::filesystem::path vad_model;
};

/// All that loading takes.
struct ModelPlan {
  std::filesystem::path path;
  LoadOptions load;
};

struct ModelFiles {
  std::filesystem::path model;
  std::filesystem::path projector;

  bool operator==(const ModelFiles&) const = default;
};

/// A model that the server offers.
struct ModelSource {
  ServiceOptions options;
  std::function<ModelPlan()> resolve;  // may download
  ModelFiles files;                    // as far as they are known without that
  bool may_download = false;
  std::vector<std::string> arguments;  // that its preset stands for
  std::optional<Seconds> sleep_after;
  bool loads_at_start = false;
  /// For what other programs left in the cache, which is listed only if puna can run it.
  bool is_unvetted = false;
};

/// What lasts of a model, whether or not it is loaded. Any thread may use it.
class ServedModel {
 public:
  explicit ServedModel(ModelSource source);

  const ModelSource& source() const { return source_; }
  const ServiceOptions& options() const { return source_.options; }
  const std::string& name() const { return source_.options.names.front(); }
  /// Empty until it has been downloaded.
  std::filesystem::path path() const { return known().files.model; }
  /// Of its files, in seconds since 1970.
  int64_t modified() const { return known().stamp.newest / 1'000'000'000; }
  Adapters& adapters() { return adapters_; }
  Metrics& metrics() { return metrics_; }

  /// Whether a later look at the files and presets found the same.
  bool matches(const ModelSource& other) const;
  /// Whether its files have been changed or removed.
  bool is_stale() const;
  ModelPlan resolve();
  /// The first call opens its files. Null if they are not there yet, or at fault.
  std::shared_ptr<const ModelCard> card();

 private:
  struct Stamp {
    int64_t newest = 0;  // in nanoseconds since 1970
    uint64_t sum = 0;    // of the files' sizes and times

    bool operator==(const Stamp&) const = default;
  };

  struct Known {
    ModelFiles files;
    Stamp stamp;

    bool operator==(const Known&) const = default;
  };

  static Known look_at(const ModelFiles& files);
  Known known() const;

  ModelSource source_;
  Adapters adapters_;
  Metrics metrics_;
  mutable std::mutex mutex_;
  Known known_;
  std::mutex card_mutex_;
  std::optional<Known> card_origin_;
  std::shared_ptr<const ModelCard> card_;
};

/// Seconds since 1970.
int64_t unix_time();

}  // namespace puna::server
