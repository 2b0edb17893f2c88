#include "runtime/image_prompts.h"

#include <algorithm>
#include <map>

#include "hub/checksum.h"
#include "jinja/text.h"
#include "media/image_file.h"

namespace puna {
namespace {

constexpr size_t most_images = 1024;
/// Of a whole prompt. A small file can hold a great many, which all have to be decoded.
constexpr size_t most_pixels = size_t{1} << 30;
constexpr size_t huge_pixels = size_t{1} << 24;

class PromptBuilder {
 public:
  explicit PromptBuilder(const LoadedModel& model) : tokenizer_(model.tokenizer()), shape_(*model.projector()) {}

  void add_text(const MarkedText& text, ByteRange range) { jinja::append(waiting_, text, range); }

  /// `is_framed` if the template has written what goes around its mark.
  void add_image(const ImageFile& file, bool is_framed) {
    const ImageSpelling& spelling = shape_.spelling;
    const ImageLayout layout = lay_out(file);
    if (!is_framed) waiting_.text += spelling.before_mark;
    for (size_t row = 1; row <= layout.tiles.height; ++row) {
      for (size_t column = 1; column <= layout.tiles.width; ++column)
        add_piece(fmt::format(fmt::runtime(spelling.tile_opening), row, column), layout.piece);
      waiting_.text += row == layout.tiles.height ? "\n\n" : "\n";
    }
    add_piece(spelling.opening, layout.piece);
    waiting_.text += spelling.closing;
    if (!is_framed) waiting_.text += spelling.after_mark;
  }

  Prompt finish() && {
    flush();
    return std::move(prompt_);
  }

 private:
  ImageLayout lay_out(const ImageFile& file) const {
    try {
      return lay_out_image(shape_.recipe, file.size());
    } catch (const Error& error) {
      fail("the model cannot take {}: {}", file.name(), error.what());
    }
  }

  void add_piece(std::string_view opening, Extent size) {
    waiting_.text += opening;
    flush();
    const PlacedImage& piece =
        prompt_.images.emplace_back(PlacedImage{prompt_.tokens.size(), shape_.recipe.grid_of(size)});
    prompt_.tokens.resize(piece.end(), -1);
  }

  /// The reference has control tokens in an image's place, so no word spans one.
  void flush() {
    std::ranges::copy(tokenizer_.encode(waiting_, {.parse_special = true}), std::back_inserter(prompt_.tokens));
    waiting_ = {};
  }

  const Tokenizer& tokenizer_;
  const ProjectorShape& shape_;
  MarkedText waiting_;
  Prompt prompt_;
};

void check_amount(const ImageFiles& images) {
  size_t pixels = 0;
  for (const auto& image : images) pixels += image->size().area();
  if (images.size() > most_images || pixels > most_pixels) {
    fail("a prompt may have {} images with {} pixels in all, but has {} with {}", most_images, most_pixels,
         images.size(), pixels);
  }
}

/// Clients share a cache, so the digest must be one that nobody can forge.
void name_by_digest(const Image& image, std::span<Token> tokens) {
  const std::string_view pixels(reinterpret_cast<const char*>(image.pixels.data()), image.pixels.size());
  const std::string digest = hub::sha256(fmt::format("{} {}", image.size.width, hub::sha256(pixels)));
  constexpr size_t digits = 8;
  for (size_t index = 0; index < tokens.size(); ++index) {
    const auto word = std::stoul(digest.substr(index * digits % digest.size(), digits), nullptr, 16);
    tokens[index] = -1 - static_cast<Token>(word / 2);
  }
}

}  // namespace

Prompt lay_out_prompt(const LoadedModel& model, const MarkedText& text, const ImageFiles& images) {
  if (images.empty()) return {.tokens = model.tokenizer().encode(text, {.parse_special = true})};
  if (model.projector() == nullptr) fail("{}", no_sight);
  check_amount(images);
  const std::string_view own_mark = model.projector()->spelling.mark;
  std::map<size_t, std::string_view> marks;
  for (const std::string_view mark : {image_tag, own_mark}) {
    for (const size_t place : find_marks(text, mark)) marks[place] = mark;
  }
  if (marks.size() != images.size()) {
    fail("the prompt has {} places for {} images: the template leaves some out, or other text spells {} or {}",
         marks.size(), images.size(), own_mark, image_tag);
  }
  PromptBuilder builder(model);
  size_t done = 0;
  for (auto image = images.begin(); const auto& [place, mark] : marks) {
    builder.add_text(text, {done, place});
    builder.add_image(**image++, mark == own_mark);
    done = place + mark.size();
  }
  builder.add_text(text, {done, text.text.size()});
  return std::move(builder).finish();
}

void fill_images(const LoadedModel& model, Prompt& prompt, const ImageFiles& images) {
  if (prompt.tokens.size() > model.context()) return;
  auto placed = prompt.images.begin();
  for (const auto& file : images) {
    std::unique_lock turn(model.image_turn(), std::defer_lock);
    if (file->size().area() > huge_pixels) turn.lock();
    for (Image& piece : cut_image(model.projector()->recipe, file->decode())) {
      name_by_digest(piece, std::span(prompt.tokens).subspan(placed->first, placed->grid.area()));
      placed++->pixels = std::make_shared<const Image>(std::move(piece));
    }
  }
}

}  // namespace puna
