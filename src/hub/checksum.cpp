#include "hub/checksum.h"

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include <fmt/format.h>
#include <openssl/evp.h>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/progress.h"

namespace puna::hub {
namespace {

class Digest {
 public:
  explicit Digest(const EVP_MD* kind) { check(context_ ? EVP_DigestInit(context_.get(), kind) : 0); }

  void add(std::span<const std::byte> bytes) { check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size())); }
  void add(std::string_view text) { add(std::as_bytes(std::span(text))); }

  std::string finish() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
    unsigned size = 0;
    check(EVP_DigestFinal(context_.get(), bytes.data(), &size));
    return fmt::format("{:02x}", fmt::join(bytes.data(), bytes.data() + size, ""));
  }

 private:
  static void check(int result) {
    if (result != 1) fail("OpenSSL cannot compute a checksum");
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace

bool is_hash(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string sha256(std::string_view text) {
  Digest digest(EVP_sha256());
  digest.add(text);
  return digest.finish();
}

std::string hash_file(const std::filesystem::path& path, size_t digits, std::string_view label) {
  constexpr size_t step = size_t{8} << 20;
  const MappedFile file(path);
  const size_t size = file.bytes().size();
  Digest digest(digits == sha1_digits ? EVP_sha1() : EVP_sha256());
  if (digits == sha1_digits) digest.add(fmt::format("blob {}{}", size, '\0'));
  Progress progress(fmt::format("checking {}", label), size);
  for (size_t offset = 0; offset < size; offset += step) {
    const size_t count = std::min(step, size - offset);
    digest.add(file.bytes().subspan(offset, count));
    file.release(offset, count);
    progress.advance(count);
  }
  return digest.finish();
}

}  // namespace puna::hub
