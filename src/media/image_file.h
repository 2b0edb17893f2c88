#pragma once

#include <filesystem>
#include <string>

#include "media/image.h"

namespace puna {

struct ImageFormat;

inline constexpr size_t most_image_bytes = size_t{64} << 20;

/// A JPEG, PNG or WebP file whose size is known and within the limits, and whose pixels are not decoded yet.
class ImageFile {
 public:
  /// `name` is for messages.
  ImageFile(std::string name, std::string bytes);
  explicit ImageFile(const std::filesystem::path& path);

  const std::string& name() const { return name_; }
  /// When it is upright.
  Extent size() const { return is_on_its_side() ? Extent{stored_size_.height, stored_size_.width} : stored_size_; }
  /// Upright, and on white where it is transparent.
  Image decode() const;

 private:
  bool is_on_its_side() const { return orientation_ > 4; }

  std::string name_;
  std::string bytes_;
  const ImageFormat* format_ = nullptr;
  Extent stored_size_;
  int orientation_ = 1;
};

}  // namespace puna
