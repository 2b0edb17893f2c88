#include "engine/image_inputs.h"

namespace puna {

ImageInputs::ImageInputs(Runner& runner) : runner_(runner) {
  const auto find = [&inputs = runner.program().inputs](const char* name) {
    return inputs.contains(name) ? inputs.at(name) : Value();
  };
  rows_ = find("image_rows");
  is_text_ = find("is_text");
  places_ = find("image_places");
  row_positions_ = find("row_positions");
  column_positions_ = find("column_positions");
}

void ImageInputs::start_step() {
  for (const auto& [first, end] : written_)
    runner_.write(rows_, std::vector<std::byte>((end - first) * width() * sizeof(float)), first);
  written_.clear();
  step_is_text_.clear();
  step_places_.clear();
  step_rows_.clear();
  step_columns_.clear();
}

int32_t ImageInputs::add_row(std::span<const PlacedImage> images, const Place& place) {
  if (!rows_) return place.index;
  const auto index = static_cast<size_t>(place.index);
  const PlacedImage* image = first_image_within(images, index, index + 1);
  step_is_text_.push_back(image == nullptr ? 1 : 0);
  step_places_.push_back(place);
  if (image != nullptr) step_places_.back().key_end = static_cast<int32_t>(image->end());
  if (!row_positions_) return place.index;
  const AxialPosition position = axial_position(images, index);
  step_rows_.push_back(position.row);
  step_columns_.push_back(position.column);
  return position.time;
}

void ImageInputs::write_features(std::span<const float> features, size_t first_row) {
  written_.emplace_back(first_row, first_row + features.size() / width());
  runner_.write(rows_, std::as_bytes(features), first_row);
}

void ImageInputs::finish_step() {
  const auto write = [&](const Value& input, const auto& values) {
    if (input) runner_.write(input, std::as_bytes(std::span(values)));
  };
  write(is_text_, step_is_text_);
  write(places_, step_places_);
  write(row_positions_, step_rows_);
  write(column_positions_, step_columns_);
}

}  // namespace puna
