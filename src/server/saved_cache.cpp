#include "server/saved_cache.h"

#include <algorithm>
#include <cctype>

#include "base/log.h"
#include "engine/saved_prefixes.h"

namespace puna::server {
namespace {

/// Each model has its own, so that several can share a folder.
std::filesystem::path cache_file(const ServiceOptions& options) {
  constexpr size_t longest = 200;
  std::string name =
      options.cache_name.substr(options.cache_name.size() - std::min(options.cache_name.size(), longest));
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  return options.save_folder / (name + ".prefixes");
}

bool keeps_cache(const Service& service) { return !service.options().save_folder.empty() && !service.model().speech(); }

class Recomputation final : public Listener {
 public:
  explicit Recomputation(std::function<void(const JobEnd&)> done) : done_(std::move(done)) {}
  std::optional<Token> accept(size_t /*index*/, std::span<const float> /*row*/) override { return std::nullopt; }
  void end(const JobEnd& end) override { done_(end); }

 private:
  std::function<void(const JobEnd&)> done_;
};

}  // namespace

void recompute(Scheduler& scheduler, std::vector<std::vector<Token>> prompts, std::function<void(const JobEnd&)> done) {
  if (prompts.empty()) return done({});
  Job job{.tokens = std::move(prompts.front()), .wanted = Wanted::none};
  prompts.erase(prompts.begin());
  job.listener = std::make_shared<Recomputation>(
      [&scheduler, rest = std::move(prompts), done = std::move(done)](const JobEnd& end) mutable {
        end.failure ? done(end) : recompute(scheduler, std::move(rest), std::move(done));
      });
  scheduler.submit(std::move(job));
}

void restore_cache(Service& service) {
  const std::filesystem::path path = cache_file(service.options());
  if (!keeps_cache(service) || !std::filesystem::exists(path)) return;
  service.engine().post([path, &service](Scheduler& scheduler) {
    try {
      LoadedPrefixes loaded = load_prefixes(scheduler, service.model().fingerprint(), path);
      if (loaded.stale.empty()) return log::info("restored {} cached prompts", scheduler.prefixes().size());
      log::info("the model, its settings or the kernels have changed, so {} cached prompts are computed again",
                loaded.stale.size());
      recompute(scheduler, std::move(loaded.stale), [&service](const JobEnd& end) {
        service.is_cache_incomplete = end.failure != nullptr;
        if (!end.failure) log::info("the cached prompts are ready");
      });
    } catch (const std::exception& error) {
      log::warning("starting with an empty cache: {}", error.what());
    }
  });
}

void save_cache(const Service& service, Scheduler& scheduler) {
  if (!keeps_cache(service) || scheduler.prefixes().size() == 0) return;
  if (service.is_cache_incomplete)
    return log::info("the saved prompts were not all computed again, so their file stays as it is");
  const std::filesystem::path path = cache_file(service.options());
  const size_t bytes =
      save_prefixes(scheduler.prefixes().entries(), scheduler.decoder().pool(), service.model().fingerprint(), path);
  log::info("saved {} of cached prompts in {}", format_bytes(bytes), path.string());
}

}  // namespace puna::server
