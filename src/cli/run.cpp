#include <optional>
#include <string>

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "base/terminal.h"
#include "cli/chat_loop.h"
#include "cli/draft_options.h"
#include "cli/gpu_options.h"
#include "cli/projector_options.h"
#include "cli/split_options.h"
#include "cli/user_text.h"
#include "cli/verbs.h"
#include "models/open_checkpoint.h"
#include "runtime/prompts.h"

namespace puna::cli {
namespace {

/// Text from the command line, from a file, or from both.
struct TextSource {
  std::optional<std::string> typed;
  std::optional<std::string> file;

  /// Backslashes in a file are likely to be code, so they are escapes only on request.
  std::optional<std::string> read(std::optional<bool> escapes) const {
    std::optional<std::string> text;
    if (typed) text = escapes.value_or(true) ? expand_escapes(*typed) : *typed;
    if (text) require_utf8(*text, "the prompt");
    if (!file) return text;
    const std::string saved = read_user_text(*file);
    return (text ? *text + "\n\n" : "") + (escapes.value_or(false) ? expand_escapes(saved) : saved);
  }
};

struct RunOptions {
  ModelReference model;
  ModelReference draft_model;
  ProjectorReference projector;
  std::vector<std::filesystem::path> images;
  LoadOptions load;
  DialogueOptions dialogue;
  ChatLoopOptions loop;
  TextSource prompt;
  TextSource system_prompt;
  std::optional<bool> escapes;
  std::optional<bool> conversation;
  std::optional<bool> shows_speed;
  bool interactive = false;
  bool lists_devices = false;
};

void add_prompt_options(OptionTable& options, RunOptions& run) {
  options.section("Prompt (with one, or with piped input, only the answer is printed)");
  options.add_optional_argument("-p --prompt PROMPT", "also the argument after the model", store(run.prompt.typed));
  options.add("-f --file FILE", "a file, or - for standard input; it follows PROMPT", store(run.prompt.file));
  options.add("-sys --system-prompt TEXT", "standing instructions", store(run.system_prompt.typed));
  options.add("-sysf --system-prompt-file FILE", "the same from a file", store(run.system_prompt.file));
  options.add("-e --escape !--no-escape", R"(read \n, \t and the like (on, but off in files))", store(run.escapes));
  options.add("-r --reverse-prompt --stop TEXT", "end a reply before this text; may repeat",
              append(run.dialogue.reply.options.stops));
  options.add("--display-prompt !--no-display-prompt", "print the prompt before the answer (off)",
              store(run.dialogue.shows_prompt));

  options.section("Chat");
  options.add("-cnv --conversation !-no-cnv !--no-conversation",
              "-no-cnv continues raw text, without the template; -cnv implies -i", store(run.conversation));
  options.add("-i --interactive", "go on after the prompt, with a message on each line of input",
              store(run.interactive));
  options.add("-st --single-turn", "leave after one answer", store(run.loop.single_turn));
  options.add("-mli --multiline-input", R"(send a message only at a line that ends in \)", store(run.loop.multiline));
  options.add("--simple-io", "read lines without editing", store(run.loop.simple_io));
  options.add("--show-timings !--no-show-timings $LLAMA_ARG_SHOW_TIMINGS",
              "print the speed after each reply (on in a chat)", store(run.shows_speed));
  options.add("--perf !--no-perf $LLAMA_ARG_PERF", "the same", store(run.shows_speed));
}

void add_absent_run_options(OptionTable& options) {
  options.accept("the output has one plain form", {"-co --color [on|off|auto]", "-ptc --print-token-count N"});
  options.accept("-v shows the prompt", {"--verbose-prompt"});
  accept_serving_options(options);
  options.accept("prompts are cached only in memory",
                 {"--prompt-cache FILE", "--prompt-cache-all", "--prompt-cache-ro"});
  options.refuse("a chat takes no sound; `puna transcribe` makes text of it", {"--audio FILE"});
  options.refuse("use -f, with a file of UTF-8 text", {"-bf --binary-file FILE"});
  options.refuse("use -i, with -sys for standing instructions and --chat-template for the form of a turn",
                 {"-if --interactive-first", "--in-prefix TEXT", "--in-suffix TEXT", "--in-prefix-bos"});
}

void add_run_options(OptionTable& options, RunOptions& run) {
  options.section("Model");
  add_model_options(options, run.model);
  add_prompt_options(options, run);
  add_projector_options(options, run.projector);
  options.add("--image FILE", "a JPEG, PNG or WebP file for the first message; takes a comma list and may repeat",
              [&run](std::string_view list) {
                std::error_code ignored;
                const bool is_one = std::filesystem::exists(list, ignored);
                for (const std::string_view name : is_one ? std::vector{list} : split(list, ','))
                  run.images.emplace_back(name);
              });
  add_template_options(options, run.load, run.dialogue.opening, run.dialogue.reply.options);
  add_reply_options(options, run.dialogue.reply);
  add_load_options(options, run.load);
  add_draft_options(options, run.load, run.draft_model);
  add_gpu_options(options, run.load.hardware, run.lists_devices);
  add_split_options(options, run.load.hardware);
  add_rank_options(options, run.load.hardware.split);
  options.section("Information");
  options.add("--profile", "print each op's time, GB/s and GOP/s after each reply", [&run](std::string_view on) {
    run.dialogue.profile = run.load.hardware.cpu.profile = parse_boolean(on) ? std::make_shared<Profile>() : nullptr;
  });
  add_absent_options(options);
  add_absent_run_options(options);
  add_log_options(options);
}

/// Nothing when the first message is still to be typed.
std::optional<std::string> read_prompt(RunOptions& run) {
  const bool is_piped = !is_terminal(StandardStream::input) && !run.interactive;
  if (is_piped && !run.prompt.typed && !run.prompt.file) {
    run.prompt.file = "-";
  } else if (is_piped && run.prompt.file != "-" && run.system_prompt.file != "-" && has_unread_input()) {
    log::info("standard input is not read when there is a prompt; -f - adds it to the text of -p");
  }
  std::optional<std::string> prompt = run.prompt.read(run.escapes);
  // An empty -p asks for raw text from nothing. Other empty prompts are more likely a failed pipe or a wrong file.
  if (prompt && trim(*prompt).empty() && (run.conversation != false || run.prompt.file)) {
    fail_usage("the prompt is empty; give one with -p, -f or standard input, or start a chat from a terminal");
  }
  return prompt;
}

/// Keeps the items that the action does not fail on, and reports the others. If that leaves none, it fails.
template <typename Item, typename Action>
void keep_usable(std::vector<Item>& items, const Action& action) {
  std::vector<Item> usable;
  for (const Item& item : items) {
    try {
      action(item);
      usable.push_back(item);
    } catch (const Error& error) {
      if (usable.empty() && &item == &items.back()) throw;
      log::write(log::Level::error, without_controls(error.what()));
    }
  }
  items = std::move(usable);
}

void read_texts(RunOptions& run) {
  if (const auto instructions = run.system_prompt.read(run.escapes)) {
    if (run.conversation == false) fail_usage("raw text has no system prompt; put it in the prompt, or drop -no-cnv");
    run.dialogue.opening.messages.push_back({.role = Role::system, .content = *instructions});
  }
  if (run.escapes == false) return;
  for (std::string& stop : run.dialogue.reply.options.stops) stop = expand_escapes(stop);
}

}  // namespace

void run(OptionTable& options) {
  RunOptions run;
  add_run_options(options, run);
  if (!options.parse()) return;
  if (run.lists_devices) return write_output(describe_devices());
  if (join_ranks(options, run.load.hardware))
    return run_as_follower([&] { return open_checkpoint(run.model.resolve()); }, run.load);

  const std::filesystem::path path = run.model.resolve();
  run.interactive = run.interactive || (run.conversation == true && !run.loop.single_turn);
  read_texts(run);
  const std::optional<std::string> prompt = read_prompt(run);
  const bool is_chat = !prompt || (run.interactive && !run.loop.single_turn);
  run.dialogue.shows_speed = run.shows_speed.value_or(is_chat);
  const size_t named_images = run.images.size();
  ImageFiles images;
  keep_usable(run.images, [&](const auto& name) { images.push_back(read_user_image(name)); });
  // A projector takes time and memory, and only a chat can be given an image later.
  if (is_chat || !images.empty()) run.load.projector = run.projector.resolve(run.model, path);

  // A model that was never taught to chat continues text, unless the user insists.
  run.load.chat = run.conversation != false;
  run.load.needs_template = run.conversation == true || !run.dialogue.opening.messages.empty();
  LoadedModel model(open_checkpoint(path), with_draft_model(run.load, run.draft_model, run.model));
  if (!model.can_generate()) fail("the model only embeds or ranks text; use `puna embed` or `puna serve`");
  if (run.load.chat && !model.chat_template()) log::info("the model has no chat template, so it continues the text");
  check_format(model, run.dialogue.reply.format);
  Dialogue dialogue(model, run.dialogue);
  keep_usable(images, [&](const auto& image) { dialogue.attach(image); });
  if (is_chat && is_terminal(StandardStream::input)) {
    log::info("Ready, with a context of {} tokens. Ctrl-C stops a reply, Ctrl-D leaves, /help lists commands.\n",
              model.context());
  }
  is_chat ? run_chat_loop(dialogue, prompt, run.loop) : dialogue.answer(*prompt, false);
  if (images.size() < named_images) fail("{} of {} images were left out", named_images - images.size(), named_images);
}

}  // namespace puna::cli
