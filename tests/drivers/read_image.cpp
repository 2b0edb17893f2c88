// read_image FILE [WIDTH HEIGHT FILTER]: prints the width and the height on a line, and then the bytes of the pixels.

#include <fmt/format.h>

#include "base/error.h"
#include "media/image_file.h"

int main(int count, char** arguments) try {
  if (count != 2 && count != 5) return 2;
  puna::Image image = puna::ImageFile(arguments[1]).decode();
  if (count == 5) {
    image = resize(image, {std::stoul(arguments[2]), std::stoul(arguments[3])},
                   static_cast<puna::Filter>(std::stoi(arguments[4])));
  }
  fmt::print("{} {}\n", image.size.width, image.size.height);
  std::fwrite(image.pixels.data(), 1, image.pixels.size(), stdout);
} catch (const puna::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
