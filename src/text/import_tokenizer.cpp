#include "text/import_tokenizer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/json_settings.h"
#include "text/families.h"
#include "text/import_steps.h"
#include "text/import_templates.h"
#include "text/import_vocabulary.h"
#include "text/import_word_list.h"
#include "text/keys.h"

namespace puna {
namespace {

namespace key = tokenizer_key;
using Kind = Step::Kind;

/// The folder's settings files, each empty where it is absent.
struct Configs {
  Metadata tokenizer;
  Metadata special_tokens;
  Metadata generation;
  Metadata model;
};

Metadata read_if_present(const std::filesystem::path& path) {
  return exists(path) ? read_json_settings(path) : Metadata();
}

/// A setting that is one id or a list of them.
std::vector<int64_t> ids_of(const Metadata& settings, const std::string& name) {
  const auto entry = settings.entries().find(name);
  if (entry == settings.entries().end()) return {};
  if (const auto* id = std::get_if<int64_t>(&entry->second)) return {*id};
  return settings.get<std::vector<int64_t>>(name);
}

class Importer {
 public:
  Importer(TokenizerFile& file, const Configs& configs, size_t vocabulary_size, Metadata& into)
      : file_(&file),
        configs_(&configs),
        into_(&into),
        steps_(import_steps(file.settings)),
        vocabulary_(file, configs.tokenizer, vocabulary_size) {}

  void run() {
    set_model();
    set_steps();
    set_roles();
    std::move(vocabulary_).move_into(*into_);
  }

 private:
  bool has_step(Kind kind) const {
    return std::ranges::count(steps_.normalizer, kind, &Step::kind) > 0 ||
           std::ranges::count(steps_.pre_tokenizer, kind, &Step::kind) > 0;
  }

  void set_model() {
    const Metadata& settings = file_->settings;
    const bool is_byte_level = has_step(Kind::spell_bytes);
    if (file_->model_type == "BPE") {
      set_bpe(is_byte_level);
    } else if (file_->model_type == "WordPiece" && !is_byte_level) {
      into_->set(key::model, std::string("bert"));
      into_->set(key::lower_case, has_step(Kind::lower_case));
      into_->set(key::strip_accents, has_step(Kind::nfd));
      into_->set(key::longest_word, settings.get<int64_t>("model.max_input_chars_per_word", 100));
    } else if (file_->model_type == "Unigram" && !is_byte_level) {
      into_->set(key::model, std::string("t5"));
      into_->set(key::squeeze_spaces,
                 has_step(Kind::remove) || std::ranges::count(steps_.normalizer, " {2,}", &Step::pattern) > 0);
    } else {
      fail("a {}model of type {} is not supported", is_byte_level ? "byte-level " : "", quote(file_->model_type));
    }
    if (!is_byte_level && file_->model_type != "WordPiece") {
      into_->set(key::add_space, has_step(Kind::prepend) || has_step(Kind::prefix) || has_step(Kind::prefix_first));
    }
  }

  void set_bpe(bool is_byte_level) {
    const Metadata& settings = file_->settings;
    for (const std::string_view name : {"model.continuing_subword_prefix", "model.end_of_word_suffix"}) {
      if (!settings.get<std::string>(name, "").empty()) fail("BPE with {} is not supported", name);
    }
    if (settings.get("model.dropout", 0.0) != 0) fail("BPE with model.dropout is not supported");
    const bool whole_words = settings.get("model.ignore_merges", false);
    const std::string missing = settings.get("model.fuse_unk", false) ? "fuse" : "unknown";
    into_->set(key::model, std::string(is_byte_level ? "gpt2" : "llama"));
    into_->set(key::whole_words, whole_words);
    into_->set(key::missing, settings.contains("model.unk_token") ? missing : "drop");
    // llama.cpp refuses a name that it does not know, which is better than its splitting text in another way.
    const auto family = is_byte_level ? find_family_name(steps_.pre_tokenizer, whole_words) : "default";
    into_->set(key::family, std::string(family.value_or("puna")));
  }

  void set_steps() {
    into_->set(key::normalizer, write_steps(steps_.normalizer));
    into_->set(key::pre_tokenizer, write_steps(steps_.pre_tokenizer));
    if (!steps_.character_map.empty()) into_->set(key::character_map, steps_.character_map);
    std::vector<int32_t> pair;
    for (const PairItem& item : steps_.pair) pair.insert(pair.end(), {item.token, item.segment});
    if (!pair.empty()) into_->set(key::pair, std::move(pair));
  }

  /// The token that a settings file names as, say, its "bos_token". It is a control token from then on.
  std::optional<Token> named(const std::string& role) {
    for (const Metadata* settings : {&configs_->tokenizer, &configs_->special_tokens}) {
      const std::string name = role + "_token";
      const auto spelling = settings->find<std::string>(settings->contains(name) ? name : name + ".content");
      const std::optional<Token> token = spelling ? vocabulary_.find(*spelling) : std::nullopt;
      if (!token) continue;
      // A model with no padding token of its own may borrow a word for it.
      if (role != "pad" || vocabulary_.is_added(*token)) vocabulary_.set_type(*token, TokenType::control);
      return token;
    }
    return std::nullopt;
  }

  /// The ids of config.json and generation_config.json, less the class defaults that a small vocabulary lacks.
  std::vector<Token> configured(const std::string& role) const {
    std::vector<Token> tokens;
    const std::string name = role + "_token_id";
    for (const auto& ids : {ids_of(configs_->generation, name), ids_of(configs_->model, name),
                            ids_of(configs_->model, "text_config." + name)}) {
      for (const int64_t id : ids) {
        if (id >= 0 && static_cast<size_t>(id) < vocabulary_.size()) tokens.push_back(static_cast<Token>(id));
      }
      if (!tokens.empty()) break;
    }
    return tokens;
  }

  std::optional<Token> added(std::initializer_list<std::string_view> spellings) const {
    for (const std::string_view spelling : spellings) {
      if (const auto token = vocabulary_.find(spelling); token && vocabulary_.is_added(*token)) return token;
    }
    return std::nullopt;
  }

  std::optional<Token> models_unknown() {
    std::optional<Token> token;
    if (const auto id = file_->settings.find<int64_t>("model.unk_id")) {
      if (*id < 0 || static_cast<size_t>(*id) >= vocabulary_.size()) fail("model.unk_id, {}, is not a token", *id);
      token = static_cast<Token>(*id);
    } else if (const auto spelling = file_->settings.find<std::string>("model.unk_token")) {
      token = vocabulary_.find(*spelling);
    }
    if (token && (vocabulary_.is_added(*token) || file_->model_type != "BPE"))
      vocabulary_.set_type(*token, TokenType::control);
    return token;
  }

  /// Sets the role to the first of the choices that there is.
  std::optional<Token> set_role(std::string_view name, std::initializer_list<std::optional<Token>> choices) {
    for (const std::optional<Token>& token : choices) {
      if (!token) continue;
      into_->set(fmt::format("tokenizer.ggml.{}_token_id", name), static_cast<uint32_t>(*token));
      return token;
    }
    return std::nullopt;
  }

  static std::optional<Token> first_of(const std::vector<Token>& tokens) {
    return tokens.empty() ? std::nullopt : std::optional(tokens[0]);
  }

  void set_roles() {
    std::vector<Token> prefix;
    std::vector<Token> suffix;
    std::vector<Token>* side = &prefix;
    for (const PairItem& item : steps_.single) {
      if (item.token >= 0) side->push_back(item.token);
      if (item.token < 0) side = &suffix;
    }
    const bool is_bert = file_->model_type == "WordPiece";
    const std::vector<Token> ending = configured("eos");
    const auto bos =
        set_role("bos", {is_bert ? named("cls") : named("bos"), first_of(prefix), first_of(configured("bos"))});
    const auto eos = set_role("eos", {named("eos"), first_of(suffix), first_of(ending)});
    const auto separator = set_role("seperator", {named("sep"), prefix.empty() ? std::nullopt : first_of(suffix)});
    set_role("unknown", {models_unknown(), named("unk")});
    set_role("padding", {named("pad"), added({"[PAD]", "<pad>"})});
    set_role("mask", {named("mask"), added({"[MASK]", "<mask>"})});
    if (steps_.single.empty()) {
      if (bos && configs_->tokenizer.get("add_bos_token", false)) prefix = {*bos};
      if (eos && configs_->tokenizer.get("add_eos_token", false)) suffix = {*eos};
    }
    set_side(key::add_bos, key::prefix, prefix, bos);
    set_side(is_bert ? key::add_separator : key::add_eos, key::suffix, suffix, is_bert ? separator : eos);
    set_ending(ending, eos);
  }

  void set_side(const char* flag, const char* list, const std::vector<Token>& tokens, std::optional<Token> usual) {
    into_->set(flag, !tokens.empty());
    if (tokens.size() > 1 || (tokens.size() == 1 && tokens[0] != usual)) into_->set(list, tokens);
  }

  void set_ending(const std::vector<Token>& ending, std::optional<Token> eos) {
    if (!ending.empty()) into_->set(key::ending, ending);
    // llama.cpp knows most end tokens by their spelling, and has a key for one more.
    const auto other = std::ranges::find_if(
        ending, [&](Token token) { return token != eos && !is_ending_spelling(vocabulary_.spelling(token)); });
    if (other != ending.end()) set_role("eot", {*other});
  }

  TokenizerFile* file_;
  const Configs* configs_;
  Metadata* into_;
  ImportedSteps steps_;
  ImportedVocabulary vocabulary_;
};

}  // namespace

void import_tokenizer(const std::filesystem::path& folder, size_t vocabulary_size, Metadata& into) {
  const bool is_list = exists(folder / word_list_name);
  const std::filesystem::path path = folder / (is_list ? word_list_name : "tokenizer.json");
  if (!exists(path)) {
    fail("{} has no tokenizer.json; transformers writes one with AutoTokenizer's save_pretrained", folder.string());
  }
  const Configs configs{.tokenizer = read_if_present(folder / "tokenizer_config.json"),
                        .special_tokens = read_if_present(folder / "special_tokens_map.json"),
                        .generation = read_if_present(folder / "generation_config.json"),
                        .model = read_if_present(folder / "config.json")};
  try {
    if (is_list) {
      import_word_list(path, configs.tokenizer, vocabulary_size, into);
    } else {
      TokenizerFile file = read_tokenizer_file(path);
      Importer(file, configs, vocabulary_size, into).run();
    }
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
  import_chat_templates(folder, configs.tokenizer, into);
}

}  // namespace puna
