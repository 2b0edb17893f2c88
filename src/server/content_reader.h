#pragma once

#include <chrono>
#include <string>

#include "chat/conversation.h"
#include "server/service.h"

namespace puna::server {

/// A string, or a list of parts that all have text. Parts are joined by line ends.
std::string read_text_content(const Field& field);

/// Reads the contents of one request's messages, with the images of every dialect.
class ContentReader {
 public:
  explicit ContentReader(const Service& service) : service_(service) {}

  /// A string or a list of parts.
  void add_content(Message& message, const Field& content);
  /// A line end comes between two texts.
  void add_part(Message& message, const Field& part);
  /// From its address or its base64 alone.
  void add_image(Message& message, const Field& address) { add_image(message, address, address); }

 private:
  void add_image(Message& message, const Field& part, const Field& field);
  std::string fetch(std::string_view address) const;
  std::string read_local_file(std::string_view name) const;

  const Service& service_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  size_t image_bytes_ = 0;
};

}  // namespace puna::server
