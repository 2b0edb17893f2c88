#include "formats/metadata.h"
#include "support/support.h"
#include "text/import_tokenizer.h"
#include "text/tokenizer.h"

namespace puna::testing {
namespace {

using Tokens = std::vector<Token>;

constexpr std::string_view small_file = R"({
  "added_tokens": [{"id": 3, "content": "<s>", "special": true}, {"id": 4, "content": "<stop>", "special": true},
                   {"id": 5, "content": "<｜User｜>", "special": false}, {"id": 9, "content": "<image>"}],
  "normalizer": null,
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
  "model": {"type": "BPE", "dropout": null, "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}})";

Metadata import_from(const TemporaryFolder& folder, size_t size = 0) {
  Metadata metadata;
  import_tokenizer(folder.path(), size, metadata);
  return metadata;
}

TEST(ImportTokenizer, ReadsAListOfWordsAsPythonSpellsThem) {
  const TemporaryFolder folder;
  folder.write("rwkv_vocab_v20230424.txt",
               "\xEF\xBB\xBF"
               "1 'a' 1\r\n2 'a\\\\' 2\r\n3 b'\\xc2' 1\r\n4 '\\xa0' 2\r\n5 \"'\\n\" 2\r\n6 'a\\u200bé' 6\r\n");
  const Tokenizer tokenizer(import_from(folder, 9));
  const std::string text = "aa\\\xC2\xA0\xC2'\na\u200bé";
  EXPECT_EQ(tokenizer.encode(text), (Tokens{1, 2, 4, 3, 5, 6}));
  EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)), text);
  for (const char* line : {"2 'a' 1", "1 'a' 2", "1 a 1", "1 '\\' 1", "1 '\\U7fffffff' 4"}) {
    folder.write("rwkv_vocab_v20230424.txt", line + std::string("\n'"));
    EXPECT_TRUE(fails_with([&] { import_from(folder); }, "a quoted token and its size")) << line;
  }
}

TEST(ImportTokenizer, GathersTokensAndRolesFromEveryFile) {
  const TemporaryFolder folder;
  folder.write("tokenizer.json", "\xEF\xBB\xBF" + std::string(small_file));
  folder.write("tokenizer_config.json", R"({"add_bos_token": true, "bos_token": "<s>", "pad_token": null,
    "added_tokens_decoder": {"6": {"content": "<late>", "special": false}}})");
  folder.write("special_tokens_map.json", R"({"eos_token": {"content": "<late>"}})");
  folder.write("generation_config.json", R"({"eos_token_id": [6, 4, 50256]})");
  const Metadata metadata = import_from(folder, 8);
  const Tokenizer tokenizer(metadata);
  EXPECT_EQ(tokenizer.size(), 8);
  EXPECT_EQ(tokenizer.bytes(7), "");
  EXPECT_EQ(tokenizer.encode("aba<｜User｜>", {.add_special = true, .parse_special = true}), (Tokens{3, 2, 0, 5}));
  EXPECT_TRUE(tokenizer.is_control(5) && tokenizer.is_control(6));
  EXPECT_EQ(tokenizer.special().eos, 6);
  EXPECT_EQ(tokenizer.special().ending, (Tokens{4, 6}));
  EXPECT_EQ(metadata.get<int64_t>("tokenizer.ggml.eot_token_id"), 4);
  EXPECT_EQ(metadata.get<std::string>("tokenizer.ggml.pre"), "gpt-2");
  EXPECT_EQ(Tokenizer(import_from(folder)).size(), 10);
  EXPECT_TRUE(fails_with([&] { import_from(folder, 2); }, "has 3 tokens, but the model has only 2"));
}

TEST(ImportTokenizer, PrefersTemplateFilesToTheConfiguration) {
  const TemporaryFolder folder;
  const auto imported = [&](const std::string& suffix) {
    return import_from(folder).get<std::string>("tokenizer.chat_template" + suffix, "none");
  };
  folder.write("tokenizer.json", small_file);
  EXPECT_EQ(imported(""), "none");
  folder.write("chat_template.json", R"({"chat_template": "processor"})");
  EXPECT_EQ(imported(""), "processor");
  folder.write("tokenizer_config.json",
               R"({"chat_template": [{"name": "default", "template": "listed"}, {"name": "rag", "template": "r"}]})");
  EXPECT_EQ(imported("") + imported(".rag"), "listedr");
  folder.write("chat_template.jinja", "file");
  folder.write("additional_chat_templates/tool_use.jinja", "t");
  EXPECT_EQ(imported("") + imported(".tool_use"), "filet");
}

TEST(ImportTokenizer, NamesWhatItCannotReproduce) {
  struct Edit {
    std::string_view from;
    std::string_view to;
    std::string_view message;
  };
  const std::vector<Edit> edits = {
      {"{", "<html>", "tokenizer.json: expected a JSON object"},
      {R"("model")", R"("other")", "an object at model"},
      {R"("BPE")", R"("WordLevel")", "WordLevel"},
      {R"("dropout": null)", R"("dropout": 0.1)", "model.dropout"},
      {R"("dropout": null)", R"("end_of_word_suffix": "</w>")", "model.end_of_word_suffix"},
      {"ByteLevel", "UnicodeScripts", "pre_tokenizer.type"},
      {R"("normalizer": null)", R"("normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}]})", "Nmt"},
      {R"("normalizer": null)", R"("normalizer": {"type": "Precompiled", "precompiled_charsmap": "?"})", "base64"},
      {R"("b": 1)", R"("b": 0)", "have the id 0"},
      {R"("b": 1)", R"("b": -1)", "token ids"},
      {R"("b": 1)", R"("b": 99999999999)", "the limit is"},
      {R"("id": 3)", R"("id": 2)", "have the id 2"},
      {R"(["a", "b"])", R"(["a"])", "model.merges"},
      {R"(["a", "b"])", R"(["b", "a"])", "not in the vocabulary"},
  };
  const TemporaryFolder folder;
  EXPECT_TRUE(fails_with([&] { import_from(folder); }, "has no tokenizer.json"));
  for (const Edit& edit : edits) {
    std::string text(small_file);
    folder.write("tokenizer.json", text.replace(text.find(edit.from), edit.from.size(), edit.to));
    EXPECT_TRUE(fails_with([&] { Tokenizer{import_from(folder)}; }, edit.message));
  }
}

}  // namespace
}  // namespace puna::testing
