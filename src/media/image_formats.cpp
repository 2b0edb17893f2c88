#include "media/image_formats.h"

#include <algorithm>
#include <array>
#include <memory>

#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>
#include <webp/decode.h>

#include "base/error.h"

namespace puna {
namespace {

using Bytes = std::span<const uint8_t>;

class JpegReader {
 public:
  explicit JpegReader(Bytes file) : file_(file) {
    int subsampling = 0;
    if (tjDecompressHeader3(handle_.get(), file.data(), file.size(), &width_, &height_, &subsampling, &colours_) != 0)
      require_harmless_fault();
  }

  Extent size() const { return {static_cast<size_t>(width_), static_cast<size_t>(height_)}; }

  void decode(std::span<uint8_t> pixels) const {
    const bool has_inks = colours_ == TJCS_CMYK || colours_ == TJCS_YCCK;
    if (tjDecompress2(handle_.get(), file_.data(), file_.size(), pixels.data(), width_, 0, height_,
                      has_inks ? TJPF_CMYK : TJPF_RGBA, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS) != 0)
      require_harmless_fault();
    // A fault that follows a warning is reported as that warning, but leaves the last pixel unwritten.
    if (!has_inks && pixels.back() == 0) fail("it is damaged");
    // Inks are stored inverted, as Photoshop began to.
    for (; has_inks && !pixels.empty(); pixels = pixels.subspan(4)) {
      for (uint8_t& ink : pixels.first(3)) ink = static_cast<uint8_t>((ink * pixels[3] + 127) / 255);
      pixels[3] = 255;
    }
  }

 private:
  /// Cameras leave stray bytes that earn a warning. So does a file that is cut off, whose rest would be grey.
  void require_harmless_fault() const {
    const std::string_view reason = tjGetErrorStr2(handle_.get());
    if (tjGetErrorCode(handle_.get()) == TJERR_FATAL || reason.find("remature end") != reason.npos) fail("{}", reason);
  }

  Bytes file_;
  std::unique_ptr<void, decltype(&tjDestroy)> handle_{tjInitDecompress(), tjDestroy};
  int width_ = 0;
  int height_ = 0;
  int colours_ = 0;
};

class PngReader {
 public:
  explicit PngReader(Bytes file) { require(png_image_begin_read_from_memory(&image_, file.data(), file.size())); }
  ~PngReader() { png_image_free(&image_); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  Extent size() const { return {image_.width, image_.height}; }

  void decode(std::span<uint8_t> pixels) {
    image_.format = PNG_FORMAT_RGBA;
    // Samples of 16 bits would otherwise be taken as linear, and come out too bright.
    image_.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    require(png_image_finish_read(&image_, nullptr, pixels.data(), 0, nullptr));
  }

 private:
  void require(int has_succeeded) const {
    if (has_succeeded == 0) fail("{}", image_.message);
  }

  png_image image_{.version = PNG_IMAGE_VERSION};
};

Extent measure_webp(Bytes file) {
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(file.data(), file.size(), &features) != VP8_STATUS_OK) fail("its header is damaged");
  if (features.has_animation != 0) fail("it is an animation; save one frame of it");
  return {static_cast<size_t>(features.width), static_cast<size_t>(features.height)};
}

void decode_webp(Bytes file, Extent size, std::span<uint8_t> pixels) {
  const auto stride = static_cast<int>(4 * size.width);
  if (WebPDecodeRGBAInto(file.data(), file.size(), pixels.data(), pixels.size(), stride) == nullptr)
    fail("it is cut off or damaged");
}

template <typename Reader>
constexpr ImageFormat format_of(std::string_view name) {
  return {name, [](Bytes file) { return Reader(file).size(); },
          [](Bytes file, Extent /*size*/, std::span<uint8_t> pixels) { Reader(file).decode(pixels); }};
}

constexpr ImageFormat jpeg = format_of<JpegReader>("JPEG");
constexpr ImageFormat png = format_of<PngReader>("PNG");
constexpr ImageFormat webp = {"WebP", measure_webp, decode_webp};

}  // namespace

const ImageFormat& find_image_format(std::string_view file) {
  const auto has = [&](size_t offset, std::string_view mark) {
    return file.substr(std::min(offset, file.size())).starts_with(mark);
  };
  if (has(0, "\xff\xd8\xff")) return jpeg;
  if (has(0, "\x89PNG")) return png;
  if (has(0, "RIFF") && has(8, "WEBP")) return webp;
  if (file.empty()) fail("it is empty");
  struct Sign {
    size_t offset;
    std::string_view mark;
    std::string_view format;
  };
  constexpr auto others = std::to_array<Sign>({{0, "GIF8", "GIF"},
                                               {0, "BM", "BMP"},
                                               {0, "II*", "TIFF"},
                                               {0, {"MM\0*", 4}, "TIFF"},
                                               {0, "%PDF", "PDF"},
                                               {0, "<svg", "SVG"},
                                               {4, "ftypavif", "AVIF"},
                                               {4, "ftyphei", "HEIC"}});
  for (const auto& [offset, mark, format] : others) {
    if (has(offset, mark)) fail("it is {}; save it as JPEG, PNG or WebP", format);
  }
  fail("it is not JPEG, PNG or WebP");
}

int read_orientation(Bytes file) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(file.data(), static_cast<unsigned>(file.size())), exif_data_unref);
  const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

}  // namespace puna
