#include "base/folders.h"
#include "engine/saved_prefixes.h"
#include "options/values.h"
#include "server/routes.h"
#include "server/saved_cache.h"

namespace puna::server {
namespace {

using Clock = std::chrono::steady_clock;

/// A slot is only a label for the tokens of a job. Saving it saves their states.
struct SlotAction {
  size_t slot;
  std::filesystem::path path;
  uint64_t fingerprint;
  bool has_adapters;
  std::shared_ptr<Exchange> exchange;
  Clock::time_point start = Clock::now();

  void answer(std::string_view tokens_key, size_t tokens, std::string_view bytes_key, size_t bytes,
              std::string_view time_key) const {
    const Json timings = Json::object({{time_key, Seconds(Clock::now() - start).count() * 1000}});
    exchange->send_json(Json::object({{"id_slot", slot},
                                      {"filename", path.filename().string()},
                                      {tokens_key, tokens},
                                      {bytes_key, bytes},
                                      {"timings", timings}}));
  }

  void save(Scheduler& scheduler) const {
    const std::vector<PrefixTree::Entry> entries = scheduler.prefixes().entries_along(scheduler.slot_tokens(slot));
    const size_t tokens = entries.empty() ? 0 : entries.front().tokens.size();
    if (has_adapters && tokens < scheduler.slot_tokens(slot).size())
      throw ApiError(400, "the slot has no state with the adapters' scales of the command line; only those are saved");
    const size_t bytes = save_prefixes(entries, scheduler.decoder().pool(), fingerprint, path);
    answer("n_saved", tokens, "n_written", bytes, "save_ms");
  }

  void restore(Scheduler& scheduler) const {
    LoadedPrefixes loaded = load_prefixes(scheduler, fingerprint, path);
    recompute(scheduler, std::move(loaded.stale),
              [*this, &scheduler, tokens = loaded.first, bytes = loaded.file_bytes](const JobEnd& end) {
                if (end.failure) return exchange->send(ApiError::from(end.failure, 500).response(Dialect::openai));
                scheduler.slot_tokens(slot) = tokens;
                const std::optional<Sequence> state = scheduler.prefixes().find(tokens);
                answer("n_restored", state ? state->length() : 0, "n_read", bytes, "restore_ms");
              });
  }

  void erase(Scheduler& scheduler) const {
    const std::vector<Token> tokens = std::exchange(scheduler.slot_tokens(slot), {});
    scheduler.prefixes().erase(tokens);
    exchange->send_json(Json::object({{"id_slot", slot}, {"n_erased", tokens.size()}}));
  }
};

std::filesystem::path read_path(const Call& call) {
  const std::filesystem::path& folder = call.service.options().save_folder;
  if (folder.empty()) throw ApiError(501, "slots are saved only by a server that is started with --slot-save-path");
  const Field field = call.body["filename"];
  const std::string_view name = field.text();
  if (!stays_inside_folder(name) || name.find('/') != std::string_view::npos || name.size() > 200)
    field.fail_expecting("the name of a file, without a folder");
  return folder / name;
}

}  // namespace

void act_on_slot(const Call& call) {
  const std::string action = call.request.parameter("action").value_or("");
  if (action != "save" && action != "restore" && action != "erase")
    throw ApiError(400, "action: expected save, restore or erase, found " + quote(action), "action");
  const LoadedModel& model = call.service.model();
  SlotAction slot{.fingerprint = model.fingerprint(),
                  .has_adapters = !call.service.options().adapters.empty(),
                  .exchange = call.exchange};
  try {
    slot.slot = parse_value<size_t>(call.rest, 0, model.concurrency() - 1);
  } catch (const UsageError& error) {
    throw ApiError(400, fmt::format("id_slot: {}", error.what()), "id_slot");
  }
  if (action != "erase") slot.path = read_path(call);
  call.service.engine().post([slot, action, ticket = call.service.take_ticket()](Scheduler& scheduler) {
    try {
      action == "save" ? slot.save(scheduler) : action == "restore" ? slot.restore(scheduler) : slot.erase(scheduler);
    } catch (const std::exception&) {
      slot.exchange->send(
          ApiError::from(std::current_exception(), action == "restore" ? 400 : 500).response(Dialect::openai));
    }
  });
}

}  // namespace puna::server
