#include "formats/gguf.h"
#include "formats/transforms.h"
#include "models/fixture.h"
#include "runtime/generate.h"
#include "runtime/sighted.h"
#include "tools/convert.h"

namespace puna::testing {
namespace {

/// As for text. The logits have a deviation of 1 to 2, and the CPU keeps keys and values in F16.
constexpr float tolerance = 0.01F;

class Sighted : public ::testing::TestWithParam<std::string> {
 protected:
  static LoadedModel load(const std::function<void(LoadOptions&)>& change = [](LoadOptions&) {}) {
    LoadOptions options = sighted_options(GetParam());
    change(options);
    return {open_checkpoint(sighted_file(GetParam())), options};
  }

  static Checkpoint projector() { return open_projector(sighted_file(GetParam())).value(); }
};

INSTANTIATE_TEST_SUITE_P(Each, Sighted, ::testing::ValuesIn(sighted_names()), name_of_model);

Prompt ask(const LoadedModel& model, std::string_view second = "tall.jpg", std::string_view question = "And so?") {
  return chat_prompt(model, chat_about("wide.png", second, fmt::format("{} A few more words follow.", question)));
}

TEST_P(Sighted, MatchesTransformersFromFilesToLogits) {
  LoadedModel model = load();
  EXPECT_LE(sighted_error(GetParam(), model), tolerance);
}

TEST_P(Sighted, MatchesTransformersFromGguf) {
  const TemporaryFolder folder;
  LoadOptions options = sighted_options(GetParam());
  write_gguf(convert_checkpoint(open_checkpoint(sighted_file(GetParam())), types::f16), folder.path() / "model.gguf");
  write_gguf(convert_checkpoint(projector(), types::f16), options.projector.path = folder.path() / "mmproj.gguf");
  LoadedModel model(open_checkpoint(folder.path() / "model.gguf"), options);
  EXPECT_LE(sighted_error(GetParam(), model), tolerance);
}

TEST_P(Sighted, GivesTheSameBitsInAnyStepsAndCompany) {
  LoadedModel alone = load();
  const std::vector<float> first = read_prompt(alone, ask(alone))->logits;
  const Prompt words = text_prompt(alone, "Words alone, beside images in the same steps, and then some more words.");
  LoadedModel blind = load([](LoadOptions& options) { options.projector = {}; });
  const std::vector<float> second = read_prompt(blind, words)->logits;
  for (const size_t batch : {7, 100}) {
    LoadedModel busy = load([&](LoadOptions& options) {
      options.batch_tokens = batch;
      options.concurrency = 3;
      options.hardware.cpu.threads = 2;
    });
    const auto other =
        submit_prompt(busy, chat_prompt(busy, chat_about("tall.jpg", "wide.png", "Some other question")));
    const auto text = submit_prompt(busy, words);
    EXPECT_EQ(read_prompt(busy, ask(busy))->logits, first);
    EXPECT_EQ(text->logits, second);
  }
}

TEST_P(Sighted, KnowsAnImageAgainAndTellsItFromAnother) {
  LoadedModel warm = load();
  read_prompt(warm, ask(warm));
  for (const char* second : {"tall.jpg", "wide.png"}) {
    Prompt prompt = ask(warm, second, "Something else?");
    LoadedModel cold = load();
    const std::vector<float> wanted = read_prompt(cold, prompt)->logits;
    if (second == std::string_view("tall.jpg")) {
      // These could not be encoded.
      for (PlacedImage& image : prompt.images) image.pixels = std::make_shared<const Image>();
    }
    EXPECT_EQ(read_prompt(warm, prompt)->logits, wanted) << second;
  }
}

TEST_P(Sighted, NeverTakesPartOfAnImageFromTheCache) {
  LoadedModel model = load();
  Prompt prompt = ask(model);
  read_prompt(model, prompt);
  prompt.tokens[prompt.images[0].end() - 1] ^= 1;
  EXPECT_LE(read_prompt(model, prompt)->cached, prompt.images[0].first);
}

TEST_P(Sighted, DraftsAndAFullContextChangeNoToken) {
  const auto reply = [](bool has_drafts) {
    const size_t length = ask(load()).tokens.size();
    LoadedModel model = load([&](LoadOptions& options) {
      options.context = length + 10;
      options.drafts = {.most = has_drafts ? size_t{4} : 0};
      options.drafts.looks_up = true;
      options.drafts.weighs_cost = false;
    });
    std::vector<Token> tokens;
    const ReplyOptions options{.sampling = {.seed = 1, .repeat_penalty = 1.1F, .ignore_eos = true},
                               .most_tokens = 30,
                               .job = {.shift_keeping = 20}};
    const ReplySummary summary = generate(model, ask(model), options, [&](const ReplyEvent& event) {
      if (const auto* piece = std::get_if<ReplyPiece>(&event)) tokens.push_back(piece->token);
      return true;
    });
    EXPECT_GT(summary.end.shifted_tokens, 0);
    EXPECT_EQ(tokens.size(), 30);
    return tokens;
  };
  EXPECT_EQ(reply(true), reply(false));
}

TEST_P(Sighted, KeepsEveryShapeOfImageWithinItsBudget) {
  for (const ImageBudget budget : {ImageBudget{}, ImageBudget{1, 1}, ImageBudget{20, 20}, ImageBudget{0, 33}}) {
    const ImageRecipe recipe = read_projector_shape(projector(), budget).recipe;
    for (const size_t width : {1, 2, 7, 33, 199, 4000}) {
      for (const size_t height : {width / 199 + 1, width, 3 * width + 1, 199 * width}) {
        const size_t tokens = recipe.grid_of(lay_out_image(recipe, {width, height}).piece).area();
        EXPECT_TRUE(tokens >= 1 && tokens <= recipe.most_piece_tokens()) << width << " by " << height;
      }
    }
  }
}

TEST_P(Sighted, NoSettingOrTensorOfAProjectorDoesMoreThanFail) {
  const Checkpoint good = projector();
  const auto is_refused = [](const Checkpoint& bad) {
    return fails_with([&] { record_projector(bad, read_projector_shape(bad)); }, "");
  };
  size_t refused = 0;
  for (const auto& [key, unused] : good.metadata.entries()) {
    for (const MetadataValue& value : std::vector<MetadataValue>{0, -1, 1, 3, 1 << 30, 1e300, std::string("x")}) {
      Checkpoint bad = good;
      bad.metadata.set(key, value);
      refused += is_refused(bad) ? 1 : 0;
    }
  }
  EXPECT_GT(refused, 2 * good.metadata.entries().size());
  for (const auto& [name, tensor] : good.tensors) {
    for (const Shape& shape : {Shape{0, 16}, Shape{3}, Shape{3, 5}, Shape{6, 2, 5}}) {
      Checkpoint bad = good;
      bad.tensors.at(name) = make_tensor(name, shape, std::vector<float>(Tensor{.shape = shape}.elements()));
      EXPECT_TRUE(is_refused(bad)) << name << format_shape(shape);
    }
  }
}

TEST(Sight, ReadsAnOlderFileWithItsMatricesExchangedAndAnEncoderOfSound) {
  Checkpoint older = open_projector(sighted_file("gemma3")).value();
  for (const std::string block : {"v.blk.0.", "v.blk.1."}) {
    for (const char* ending : {".weight", ".bias"}) {
      Tensor& up = older.tensors.at(block + "ffn_up" + ending);
      Tensor& down = older.tensors.at(block + "ffn_down" + ending);
      std::swap(up.name, down.name);
      std::swap(up, down);
    }
  }
  older.tensors["a.blk.0.ln1.weight"] = make_tensor("a.blk.0.ln1.weight", {1}, std::array{1.0F});
  const TemporaryFolder folder;
  LoadOptions options = sighted_options("gemma3");
  write_gguf(older, options.projector.path = folder.path() / "mmproj.gguf");
  LoadedModel model(open_checkpoint(sighted_file("gemma3")), options);
  EXPECT_LE(sighted_error("gemma3", model), tolerance);
}

TEST(Sight, LeavesAMessagesSpellingOfAMarkAsText) {
  const LoadedModel model(open_checkpoint(sighted_file("qwen3-vl")), sighted_options("qwen3-vl"));
  Conversation chat = chat_about("wide.png", "tall.jpg", "<|image_pad|> <__media__>");
  const Prompt prompt = chat_prompt(model, chat);
  EXPECT_EQ(prompt.images.size(), 2);
  EXPECT_NE(model.tokenizer().decode(text_among(prompt.tokens)).find("<|image_pad|> <__media__>"), std::string::npos);
  chat.messages.insert(chat.messages.begin(), {.role = Role::system, .content = "<|image_pad|> <__media__>"});
  EXPECT_EQ(chat_prompt(model, chat).images.size(), 2);
  const ImageFiles one = {chat.messages[1].images[0].image};
  EXPECT_TRUE(fails_with([&] { text_prompt(model, "<__media__><|image_pad|>", one); }, "2 places for 1 images"));
}

}  // namespace
}  // namespace puna::testing
