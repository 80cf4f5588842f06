#include "audit/ship/otlp_client.hpp"

#include <curl/curl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <memory>

#include "config/json.hpp"
#include "config/limits.hpp"
#include "config/policy/address.hpp"
#include "sys/error.hpp"
#include "sys/library.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

constexpr std::size_t most_reply_bytes = 64 << 10;
constexpr std::chrono::milliseconds request_time = 3 * config::limits::connect_time;
constexpr int stop_check_ms = 50;

struct Curl {
  Curl() { curl_global_init(CURL_GLOBAL_DEFAULT); }

  sys::Library library{"libcurl.so.4", "libcurl"};
  DEVBOX_FUNCTION(library, curl_global_init);
  DEVBOX_FUNCTION(library, curl_easy_init);
  DEVBOX_FUNCTION(library, curl_easy_setopt);
  DEVBOX_FUNCTION(library, curl_easy_getinfo);
  DEVBOX_FUNCTION(library, curl_easy_strerror);
  DEVBOX_FUNCTION(library, curl_easy_cleanup);
  DEVBOX_FUNCTION(library, curl_multi_init);
  DEVBOX_FUNCTION(library, curl_multi_add_handle);
  DEVBOX_FUNCTION(library, curl_multi_perform);
  DEVBOX_FUNCTION(library, curl_multi_poll);
  DEVBOX_FUNCTION(library, curl_multi_info_read);
  DEVBOX_FUNCTION(library, curl_multi_cleanup);
  DEVBOX_FUNCTION(library, curl_slist_append);
  DEVBOX_FUNCTION(library, curl_slist_free_all);
};

const Curl& libcurl() {
  static const Curl loaded;
  return loaded;
}

std::size_t keep_reply(char* bytes, std::size_t, std::size_t size, void* target) {
  auto& reply = *static_cast<std::string*>(target);
  reply.append(bytes, std::min(size, most_reply_bytes - reply.size()));
  return size;
}

/// A company proxy has another machine's loopback.
std::string proxy_for(const ShipSettings& settings) {
  const auto address = config::Address::parse(settings.collector.host);
  if (settings.collector.host == "localhost" || (address && special_kind(*address) == "loopback")) {
    return {};
  }
  const bool secure = settings.collector.transport == config::Collector::Transport::tls;
  return secure ? settings.upstream.url : settings.upstream.http_url;
}

std::string exempt_hosts(const config::UpstreamSettings& upstream) {
  std::vector<std::string_view> hosts;
  for (const std::string& written : upstream.no_proxy) {
    const std::string_view entry = sys::trim(written);
    if (entry == "*") return "*";
    hosts.push_back(entry.substr(entry.starts_with("*.") ? 2 : 0));
  }
  return fmt::format("{}", fmt::join(hosts, ","));
}

CURLcode perform(CURL* request, StopDeadline& deadline) {
  const Curl& curl = libcurl();
  const std::shared_ptr<CURLM> loop(curl.curl_multi_init(), curl.curl_multi_cleanup);
  curl.curl_multi_add_handle(loop.get(), request);
  int count = 0;
  while (!deadline.has_passed() && curl.curl_multi_perform(loop.get(), &count) == CURLM_OK) {
    if (const CURLMsg* done = curl.curl_multi_info_read(loop.get(), &count)) {
      return done->data.result;
    }
    curl.curl_multi_poll(loop.get(), nullptr, 0, stop_check_ms, nullptr);
  }
  return CURLE_OPERATION_TIMEDOUT;
}

/// Protobuf's JSON has two spellings of each name, and writes a 64-bit number as a string.
void read_partial_success(const std::string& body, OtlpReply& reply) try {
  const config::Document document("", body);
  for (const config::Json& part : document.root().items) {
    if (part.name != "partialSuccess" && part.name != "partial_success") continue;
    for (const config::Json& member : part.items) {
      if (member.name == "rejectedLogRecords" || member.name == "rejected_log_records") {
        reply.rejected = sys::parse_number(member.text).value_or(0);
      } else if (member.name == "errorMessage" || member.name == "error_message") {
        reply.message = member.text.substr(0, 200);
      }
    }
  }
} catch (const sys::Error&) {
  return;  // The status says that it took them.
}

}  // namespace

OtlpReply post_otlp(const ShipSettings& settings, std::string_view body, StopDeadline& deadline) {
  const Curl& curl = libcurl();
  const config::Collector& collector = settings.collector;
  const bool secure = collector.transport == config::Collector::Transport::tls;
  const std::shared_ptr<curl_slist> headers(
      curl.curl_slist_append(nullptr, "Content-Type: application/json"), curl.curl_slist_free_all);
  curl.curl_slist_append(headers.get(), "Expect:");
  for (const auto& [name, value] : settings.headers) {
    curl.curl_slist_append(headers.get(), fmt::format("{}: {}", name, value).c_str());
  }
  std::string text;
  std::array<char, CURL_ERROR_SIZE> error{};
  const std::shared_ptr<CURL> request(curl.curl_easy_init(), curl.curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) {
    if (const CURLcode code = (curl.curl_easy_setopt)(request.get(), option, value)) {
      throw sys::Error(curl.curl_easy_strerror(code));
    }
  };
  set(CURLOPT_URL,
      fmt::format("http{}://{}{}", secure ? "s" : "", collector.authority, collector.path).c_str());
  set(CURLOPT_PROXY, proxy_for(settings).c_str());
  set(CURLOPT_NOPROXY, exempt_hosts(settings.upstream).c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "devbox");
  set(CURLOPT_POSTFIELDS, body.data());
  set(CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
  set(CURLOPT_WRITEFUNCTION, keep_reply);
  set(CURLOPT_WRITEDATA, &text);
  set(CURLOPT_ERRORBUFFER, error.data());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(request_time.count()));
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  set(CURLOPT_QUICK_EXIT, 1L);  // A lookup that hangs is left behind.
#endif
  if (secure) {
    const std::string_view pem = settings.roots();
    curl_blob roots{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_NOCOPY};
    set(CURLOPT_CAINFO_BLOB, &roots);
  }

  if (const CURLcode code = perform(request.get(), deadline)) {
    if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_WEIRD_SERVER_REPLY) {
      throw sys::Error("it does not speak OTLP over HTTP, whose usual port is 4318");
    }
    throw sys::Error(error[0] != '\0' ? error.data() : curl.curl_easy_strerror(code));
  }
  OtlpReply reply;
  curl_off_t seconds = 0;
  (curl.curl_easy_getinfo)(request.get(), CURLINFO_RESPONSE_CODE, &reply.status);
  (curl.curl_easy_getinfo)(request.get(), CURLINFO_RETRY_AFTER, &seconds);
  reply.retry_after = std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, 3600));
  if (reply.status / 100 == 2) read_partial_success(text, reply);
  return reply;
}

}  // namespace devbox::audit
