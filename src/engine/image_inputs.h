#pragma once

#include <vector>

#include "engine/placed_image.h"
#include "program/runner.h"

namespace puna {

/// Fills the inputs of a step that only a language model with a projector has.
class ImageInputs {
 public:
  explicit ImageInputs(Runner& runner);

  /// Of an image's rows; 0 if the model takes none.
  size_t width() const { return rows_.width; }
  /// Whether an image's rows attend to each other, and so must be in one step.
  bool needs_whole_images() const { return static_cast<bool>(places_); }

  void start_step();
  /// For each row in turn. Returns the position that RoPE gives it in time.
  int32_t add_row(std::span<const PlacedImage> images, const Place& place);
  /// The features of an image's tokens, from this row of the step on.
  void write_features(std::span<const float> features, size_t first_row);
  void finish_step();

 private:
  Runner& runner_;
  Value rows_;
  Value is_text_;
  Value places_;
  Value row_positions_;
  Value column_positions_;
  std::vector<std::pair<size_t, size_t>> written_;  // ranges of rows that are not zeros
  std::vector<float> step_is_text_;
  std::vector<Place> step_places_;
  std::vector<int32_t> step_rows_;
  std::vector<int32_t> step_columns_;
};

}  // namespace puna
