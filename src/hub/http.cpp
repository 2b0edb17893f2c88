#include "hub/http.h"

#include <array>
#include <exception>
#include <memory>

#include <curl/curl.h>

#include "base/log.h"
#include "base/strings.h"
#include "hub/url.h"

namespace puna::hub {
namespace {

constexpr long most_redirects = 10;
constexpr long seconds_to_connect = 15;
constexpr long seconds_of_silence = 60;
constexpr long buffer_bytes = 512 << 10;

class Transfer {
 public:
  Transfer(const HttpRequest& request, const HttpReceiver& receiver)
      : name_(public_part(request.url)), receiver_(receiver) {
    if (!handle_) fail("cannot start libcurl");
    for (const std::string& header : request.headers) {
      headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
    }
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "puna");
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, most_redirects);
    set(CURLOPT_CONNECTTIMEOUT, seconds_to_connect);
    set(CURLOPT_TIMEOUT, request.most_seconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, seconds_of_silence);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_BUFFERSIZE, buffer_bytes);
    set(CURLOPT_ERRORBUFFER, reason_.data());
    set(CURLOPT_WRITEFUNCTION, on_bytes);
    set(CURLOPT_WRITEDATA, this);
    if (const auto authorities = environment_variable("SSL_CERT_FILE")) set(CURLOPT_CAINFO, authorities->c_str());
  }

  void run() {
    log::debug("GET {}", name_);
    const CURLcode code = curl_easy_perform(handle_.get());
    if (failure_) std::rethrow_exception(failure_);
    if (!is_wanted_) return;
    if (code != CURLE_OK) {
      throw HttpError(
          fmt::format("cannot download {}: {}", name_, reason_[0] != 0 ? reason_.data() : curl_easy_strerror(code)), 0);
    }
    if (!has_started_) start();
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    const CURLcode code = curl_easy_setopt(handle_.get(), option, value);
    if (code != CURLE_OK) fail("cannot set up the download of {}: {}", name_, curl_easy_strerror(code));
  }

  void start() {
    has_started_ = true;
    HttpResponse response;
    curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &response.status);
    curl_header* header = nullptr;
    while ((header = curl_easy_nextheader(handle_.get(), CURLH_HEADER, -1, header)) != nullptr) {
      response.headers[lower_case(header->name)] = header->value;
    }
    if (response.status != 200 && response.status != 206) {
      const std::string remark = response.header("x-error-message");
      throw HttpError(fmt::format("cannot download {}: the server answered {}{}", name_, response.status,
                                  remark.empty() ? "" : " " + quote(remark)),
                      response.status);
    }
    is_wanted_ = receiver_.start(response);
  }

  /// No exception may pass through libcurl.
  static size_t on_bytes(char* bytes, size_t /*item_size*/, size_t size, void* context) {
    auto& transfer = *static_cast<Transfer*>(context);
    try {
      if (!transfer.has_started_) transfer.start();
      if (!transfer.is_wanted_) return 0;
      transfer.receiver_.receive({bytes, size});
      return size;
    } catch (...) {
      transfer.failure_ = std::current_exception();
      return 0;
    }
  }

  std::string name_;
  const HttpReceiver& receiver_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{curl_easy_init(), curl_easy_cleanup};
  bool has_started_ = false;
  bool is_wanted_ = true;
  std::exception_ptr failure_;
};

}  // namespace

void http_get(const HttpRequest& request, const HttpReceiver& receiver) { Transfer(request, receiver).run(); }

}  // namespace puna::hub
