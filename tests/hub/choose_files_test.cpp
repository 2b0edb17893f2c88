#include "hub/choose_files.h"

#include "hub/url.h"
#include "support/support.h"

namespace puna::hub {
namespace {

using testing::fails_with;
using Names = std::vector<std::string>;

/// Later files are larger.
Names chosen(const Names& names, const std::string& type = "") {
  FileList files;
  uint64_t size = 0;
  for (const std::string& name : names) files[name] = {.size = ++size};
  return choose_files(files, parse_reference(type.empty() ? "org/repo" : "org/repo:" + type)).files;
}

TEST(ChooseFiles, TakesTheDefaultTypeOrElseTheFirst) {
  EXPECT_EQ(chosen({"m-F16.gguf", "m.q4_k_m.GGUF", "m-Q8_0.gguf"}), Names{"m.q4_k_m.GGUF"});
  EXPECT_EQ(chosen({"m-Q6_K.gguf", "m-Q8_0.gguf"}), Names{"m-Q6_K.gguf"});
  EXPECT_EQ(chosen({"model.gguf", "config.json", "model.safetensors"}), Names{"model.gguf"});
}

TEST(ChooseFiles, TakesTheMainModel) {
  for (const std::string other : {"draft-Q4_K_M.gguf", "m-eagle3-Q4_K_M.gguf", "MTP/m-Q4_K_M.gguf", "imatrix.gguf",
                                  "mmproj-Q4_K_M.gguf", "a.mmproj-f16.gguf"}) {
    EXPECT_EQ(chosen({"z-Q8_0.gguf", other}), Names{"z-Q8_0.gguf"});
  }
  EXPECT_EQ(chosen({"m-0.6B-Q4_K_M.gguf", "m-8B-Q4_K_M.gguf"}), Names{"m-8B-Q4_K_M.gguf"});
  EXPECT_EQ(chosen({"m-MTP-Q4_K_M-imatrix.gguf", "mmproj.gguf"}), Names{"m-MTP-Q4_K_M-imatrix.gguf"});
  EXPECT_TRUE(fails_with([] { chosen({"m-Q6_K.gguf", "draft-Q8_0.gguf"}, "Q8_0"); }, "it has Q6_K"));
}

TEST(ChooseFiles, MatchesWholeTypes) {
  const Names names{"m-f16.gguf", "m-BF16.gguf", "m_q2_k.gguf", "m-Q2_K_L.gguf", "m-UD-Q2_K.gguf", "m-UD-Q4_K_XL.gguf"};
  EXPECT_EQ(chosen(names, "F16"), Names{"m-f16.gguf"});
  EXPECT_EQ(chosen(names, "Q2_K"), Names{"m_q2_k.gguf"});
  EXPECT_EQ(chosen(names, "ud-q2_k"), Names{"m-UD-Q2_K.gguf"});
  EXPECT_EQ(chosen(names, "Q4_K_XL"), Names{"m-UD-Q4_K_XL.gguf"});
  EXPECT_TRUE(fails_with([&] { chosen(names, "Q4_K"); }, "no model of the type \"Q4_K\""));
}

TEST(ChooseFiles, TakesAnyFileByNameWithAllItsShards) {
  const Names shards{"draft-00001-of-00002.gguf", "draft-00002-of-00002.gguf"};
  EXPECT_EQ(chosen({"m.gguf", shards[0], shards[1]}, "Draft-00002-of-00002.gguf"), shards);
  EXPECT_TRUE(fails_with([] { chosen({"m.gguf"}, "other.gguf"); }, "has no file \"other.gguf\""));
}

TEST(ChooseFiles, TakesAFolderWithItsWeightsLast) {
  const Names folder{"2_Dense/model.safetensors", "config.json", "vocab.txt", "model.safetensors"};
  Names names = folder;
  names.insert(names.end(), {"mmproj.gguf", "original/config.json", "tf_model.h5"});
  EXPECT_EQ(chosen(names), folder);
  EXPECT_TRUE(fails_with([&] { chosen(names, "Q8_0"); }, "leave out :Q8_0"));
  names.emplace_back("m.gguf");
  EXPECT_EQ(chosen(names, "config.json"), folder);
  EXPECT_TRUE(fails_with([] { chosen({"config.json", "pytorch_model.bin"}); }, "only pytorch_model.bin"));
}

TEST(Reference, IsTwoNamesThatCannotLeaveTheCache) {
  EXPECT_TRUE(is_reference("Qwen/Qwen2.5-0.5B_x:Q4_K_M"));
  for (const char* text : {"", "gpt2", "a/b/c", "/a", "./a", "../a", "a/..", "a--b/c", "a/b:", "a/b?c", "a b/c"}) {
    EXPECT_FALSE(is_reference(text)) << text;
  }
}

TEST(Url, HidesItsSecrets) {
  EXPECT_EQ(public_part("https://me:p@ss@example.org/a@b.gguf?key=1#top"), "https://example.org/a@b.gguf");
  EXPECT_EQ(public_part("http://example.org/a@b"), "http://example.org/a@b");
}

}  // namespace
}  // namespace puna::hub
