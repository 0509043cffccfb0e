#include "source/http.hpp"

#if __has_include(<curl/curl.h>) && __has_include(<dlfcn.h>)

#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

#include "core/text.hpp"
#include "source/environment.hpp"

namespace kvsize {
namespace {

/// The functions of libcurl that kvsize calls.
struct Curl {
  decltype(&curl_global_init) global_init;
  decltype(&curl_easy_init) easy_init;
  decltype(&curl_easy_setopt) easy_setopt;
  decltype(&curl_easy_perform) easy_perform;
  decltype(&curl_easy_getinfo) easy_getinfo;
  decltype(&curl_easy_strerror) easy_strerror;
  decltype(&curl_easy_reset) easy_reset;
  decltype(&curl_easy_cleanup) easy_cleanup;
  decltype(&curl_url) url;
  decltype(&curl_url_set) url_set;
  decltype(&curl_url_get) url_get;
  decltype(&curl_url_cleanup) url_cleanup;
  decltype(&curl_free) free;
};

std::optional<Curl> load_curl() {
  for (const char* name : {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"}) {
    void* const library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    const auto find = [library]<class Function>(Function& function, const char* symbol) {
      function = reinterpret_cast<Function>(dlsym(library, symbol));
      return function != nullptr;
    };
    Curl curl{};
    if (library != nullptr && find(curl.global_init, "curl_global_init") &&
        find(curl.easy_init, "curl_easy_init") && find(curl.easy_setopt, "curl_easy_setopt") &&
        find(curl.easy_perform, "curl_easy_perform") &&
        find(curl.easy_getinfo, "curl_easy_getinfo") &&
        find(curl.easy_strerror, "curl_easy_strerror") &&
        find(curl.easy_reset, "curl_easy_reset") && find(curl.easy_cleanup, "curl_easy_cleanup") &&
        find(curl.url, "curl_url") && find(curl.url_set, "curl_url_set") &&
        find(curl.url_get, "curl_url_get") && find(curl.url_cleanup, "curl_url_cleanup") &&
        find(curl.free, "curl_free") && curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK) {
      return curl;
    }
  }
  return std::nullopt;
}

/// Collects one reply from libcurl's callbacks.
struct Transfer {
  const HttpRequest& request;
  HttpReply reply;
  std::size_t to_skip = 0;

  static std::size_t on_header(char* data, std::size_t /*one*/, std::size_t size, void* state) {
    constexpr std::size_t max_headers = 500;
    auto& self = *static_cast<Transfer*>(state);
    const std::string_view line(data, size);
    if (line.starts_with("HTTP/")) {
      // A proxy's own reply may have come first. A 200 has ignored the range and starts at 0.
      self.reply.headers.clear();
      const bool is_whole = line.substr(line.find(' ') + 1).starts_with("200");
      self.to_skip = is_whole ? static_cast<std::size_t>(self.request.offset.value()) : 0;
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      self.reply.headers[lowercase(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
    return self.reply.headers.size() <= max_headers ? size : 0;
  }

  static std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, void* state) {
    auto& self = *static_cast<Transfer*>(state);
    const std::size_t skipped = std::min(self.to_skip, size);
    const std::size_t room =
        static_cast<std::size_t>(self.request.length.value()) - self.reply.body.size();
    self.to_skip -= skipped;
    self.reply.body.append(data + skipped, std::min(size - skipped, room));
    self.reply.cut_off = size - skipped > room;
    return self.reply.cut_off ? 0 : size;
  }
};

HttpReply::Failure failure_of(CURLcode code) {
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return HttpReply::Failure::timeout;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return HttpReply::Failure::certificate;
    default:
      return HttpReply::Failure::connection;
  }
}

class CurlClient final : public HttpClient {
 public:
  explicit CurlClient(const Curl& curl) : curl_(curl) {}

  [[nodiscard]] HttpReply get(const HttpRequest& request) override {
    Handle handle = take_handle();
    Transfer transfer{request};
    configure(handle.get(), request, transfer);
    const CURLcode code = curl_.easy_perform(handle.get());
    HttpReply& reply = transfer.reply;
    if (code != CURLE_OK && !reply.cut_off) {
      reply.failure = failure_of(code);
      reply.failure_text = curl_.easy_strerror(code);
    }
    curl_.easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &reply.status);
    if (reply.status / 100 == 3) {
      reply.redirect = resolve(request.url, std::string(reply.header("location")));
    }
    curl_.easy_reset(handle.get());
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(handle));
    return std::move(reply);
  }

  [[nodiscard]] std::string origin(const std::string& url) const override {
    const Url parsed = parse(url);
    const std::string scheme = lowercase(part(parsed, CURLUPART_SCHEME));
    if (scheme != "http" && scheme != "https") {
      return {};
    }
    return fmt::format("{}://{}:{}", scheme, lowercase(part(parsed, CURLUPART_HOST)),
                       part(parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT));
  }

 private:
  using Handle = std::unique_ptr<CURL, decltype(Curl::easy_cleanup)>;
  using Url = std::unique_ptr<CURLU, decltype(Curl::url_cleanup)>;

  Handle take_handle() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) {
      return {curl_.easy_init(), curl_.easy_cleanup};
    }
    Handle handle = std::move(idle_.back());
    idle_.pop_back();
    return handle;
  }

  void configure(CURL* handle, const HttpRequest& request, Transfer& transfer) const {
    constexpr long stalled_bytes_per_second = 1000;
    constexpr long timeouts_per_transfer = 12;
    const auto set = [&](CURLoption option, auto value) {
      curl_.easy_setopt(handle, option, value);
    };
    const auto timeout = static_cast<long>(request.timeout.count());
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_USERAGENT, "kvsize");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, timeout);
    set(CURLOPT_LOW_SPEED_LIMIT, stalled_bytes_per_second);
    set(CURLOPT_LOW_SPEED_TIME, timeout);
    set(CURLOPT_TIMEOUT, timeout * timeouts_per_transfer);
    set(CURLOPT_HEADERFUNCTION, &Transfer::on_header);
    set(CURLOPT_HEADERDATA, &transfer);
    set(CURLOPT_WRITEFUNCTION, &Transfer::on_body);
    set(CURLOPT_WRITEDATA, &transfer);
    if (request.ask_for_range) {
      const Bytes last = request.offset + request.length - Bytes(1);
      set(CURLOPT_RANGE, fmt::format("{}-{}", request.offset.value(), last.value()).c_str());
    }
    if (!request.bearer_token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.bearer_token.c_str());
    }
    // Variables that Python's clients honour and libcurl does not.
    if (const auto bundle = variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"})) {
      set(CURLOPT_CAINFO, bundle->c_str());
    }
    if (const auto proxy = variable({"http_proxy", "HTTP_PROXY"});
        proxy && origin(request.url).starts_with("http:")) {
      set(CURLOPT_PROXY, proxy->c_str());
    }
  }

  [[nodiscard]] Url parse(const std::string& url) const {
    Url parsed(curl_.url(), curl_.url_cleanup);
    if (curl_.url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) {
      parsed.reset();
    }
    return parsed;
  }

  [[nodiscard]] std::string part(const Url& url, CURLUPart which, unsigned flags = 0) const {
    char* text = nullptr;
    if (!url || curl_.url_get(url.get(), which, &text, flags) != CURLUE_OK) {
      return {};
    }
    const std::unique_ptr<char, decltype(Curl::free)> owner(text, curl_.free);
    return text;
  }

  [[nodiscard]] std::string resolve(const std::string& base, const std::string& location) const {
    const Url url = parse(base);
    const bool is_valid = !location.empty() &&
                          curl_.url_set(url.get(), CURLUPART_URL, location.c_str(), 0) == CURLUE_OK;
    return is_valid ? part(url, CURLUPART_URL) : std::string();
  }

  Curl curl_;
  std::mutex mutex_;
  std::vector<Handle> idle_;
};

}  // namespace

std::unique_ptr<HttpClient> make_http_client() {
  static const std::optional<Curl> curl = load_curl();
  return curl ? std::make_unique<CurlClient>(*curl) : nullptr;
}

}  // namespace kvsize

#else

std::unique_ptr<kvsize::HttpClient> kvsize::make_http_client() { return nullptr; }

#endif
