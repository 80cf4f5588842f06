#include "proxy/http1/head_parser.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>

#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::http1 {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

/// Reads `Keep-Alive: timeout=5, max=100`.
std::optional<std::uint64_t> announced_timeout(std::string_view value) {
  constexpr std::string_view name = "timeout=";
  const std::size_t start = value.find(name);
  if (start == value.npos) return std::nullopt;
  value.remove_prefix(start + name.size());
  return sys::parse_number(value.substr(0, value.find_first_of(", ")));
}

/// What Connection names belongs to one connection, in a head and in trailers (RFC 9110, 7.6.1).
void erase_named(Fields& fields, std::string_view options) {
  if (options.empty()) return;
  for (const auto name : sys::split(options, ',')) fields.erase(sys::trim(name));
}

/// Mends what clients accept of an origin and Beast does not: no space before an empty phrase, and
/// spaces after a field's name, which a proxy has to remove (RFC 9112, 5.1).
std::string mended(std::string_view response) {
  std::string text;
  for (std::size_t end = 0; (end = response.find('\n')) != response.npos;) {
    std::string line(response.substr(0, end + 1));
    response.remove_prefix(end + 1);
    if (text.empty()) {
      if (line.size() == sizeof "HTTP/1.1 200\r") line.insert(line.size() - 2, " ");
    } else if (const std::size_t colon = line.find(':'); colon != line.npos && colon > 0) {
      const std::size_t name_end = line.find_last_not_of(" \t", colon - 1) + 1;
      line.erase(name_end, colon - name_end);
    }
    text += line;
  }
  return text;
}

/// Takes Beast's tokens and keeps the decisions on framing to itself.
template <bool IsRequest>
class Parser final : public http::basic_parser<IsRequest> {
 public:
  Parser(Head& head, Framing& framing) : head_(head), framing_(framing) {
    framing = {};
    this->header_limit(config::limits::head_bytes + 64);
    this->body_limit(boost::none);
  }

  std::optional<Failure> parse(std::string_view text) {
    error_code error;
    this->put(boost::asio::const_buffer(text.data(), text.size()), error);
    if (problem_ != nullptr) return bad_request(problem_);
    if (error) return bad_request("the head is malformed: " + error.message());
    // RFC 9112, 6.1 and 6.3.
    if (framing_.chunked && head_.length) return bad_request("the head has two kinds of framing");
    if (framing_.chunked && framing_.http10) return bad_request("HTTP/1.0 has no chunked coding");
    // RFC 9112, 3.2.
    if (IsRequest && !head_.authority && !framing_.http10 && head_.method != "CONNECT") {
      return bad_request("the request has no Host field");
    }
    apply_connection_options();
    return std::nullopt;
  }

 private:
  void apply_connection_options() {
    const std::string& options = framing_.options;
    framing_.keep_alive =
        !has_token(options, "close") && (!framing_.http10 || has_token(options, "keep-alive"));
    // Any other upgrade, h2c above all, would carry requests past the policy.
    head_.websocket = offers_websocket_ && has_token(options, "upgrade");
    erase_named(head_.fields, options);
    // Trailers do pass, and gRPC servers ask to be told.
    if (IsRequest && wants_trailers_) head_.fields.add("TE", "trailers");
  }

  void on_request_impl(http::verb, Text method, Text target, int version, error_code&) override {
    head_.method = method;
    head_.target = target;
    framing_.http10 = version == 10;
  }

  void on_response_impl(int status, Text phrase, int version, error_code&) override {
    head_.status = status;
    head_.phrase = phrase;
    framing_.http10 = version == 10;
    if (status < 100) problem_ = "the status code is below 100";
  }

  void on_field_impl(http::field field, Text name, Text value, error_code&) override {
    if (!is_connection_field(name)) return head_.fields.add(name, value);
    if (field == http::field::host) {
      if (head_.authority && IsRequest) problem_ = "the request has two Host fields";
      head_.authority = value;
    } else if (field == http::field::content_length) {
      const auto length = sys::parse_number(value);
      if (!length || head_.length.value_or(*length) != *length) {
        problem_ = "Content-Length is not one number";
      }
      head_.length = length;
    } else if (field == http::field::transfer_encoding) {
      // Beast treats an unknown transfer coding as "no body"; an origin may not (RFC 9112, 6.1).
      if (framing_.chunked || !sys::equals_ignoring_case(value, "chunked")) {
        problem_ = "the only transfer coding that devbox carries is chunked";
      }
      framing_.chunked = true;
    } else if (field == http::field::connection) {
      framing_.options.append(framing_.options.empty() ? "" : ",").append(value);
    } else if (field == http::field::keep_alive) {
      framing_.idle_seconds = announced_timeout(value);
    } else if (field == http::field::upgrade) {
      offers_websocket_ |= has_token(value, "websocket");
    } else if (field == http::field::te) {
      wants_trailers_ |= has_token(value, "trailers");
    }
  }

#if BOOST_VERSION >= 109000
  // Beast never gets as far as a body.
  void on_trailer_field_impl(http::field, Text, Text, error_code&) override {}
#endif
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  std::size_t on_body_impl(Text, error_code&) override { return 0; }
  void on_chunk_header_impl(std::uint64_t, Text, error_code&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, Text, error_code&) override { return 0; }
  void on_finish_impl(error_code&) override {}

  Head& head_;
  Framing& framing_;
  const char* problem_ = nullptr;
  bool offers_websocket_ = false;
  bool wants_trailers_ = false;
};

}  // namespace

std::optional<Failure> parse_request(std::string_view text, Head& head, Framing& framing) {
  auto failure = Parser<true>(head, framing).parse(text);
  head.has_body = framing.chunked || head.length.value_or(0) > 0;
  head.websocket = head.websocket && head.method == "GET" && !head.has_body && !framing.http10;
  if (framing.http10) {
    // Passed on in HTTP/1.1, it would count (RFC 9110, 10.1.1).
    head.fields.erase("Expect");
    // Such a client may not mean the keep-alive for its proxy (RFC 9112, 9.3).
    framing.keep_alive = framing.keep_alive && head.target.starts_with('/');
  }
  return failure;
}

std::optional<Failure> parse_response(std::string_view text, Head& head, Framing& framing) {
  auto failure = Parser<false>(head, framing).parse(text);
  if (failure) {
    head.clear();
    failure = Parser<false>(head, framing).parse(mended(text));
  }
  head.websocket = head.websocket && head.status == 101;
  return failure;
}

std::optional<Failure> parse_trailers(std::string_view text, const Framing& framing,
                                      Head& trailers) {
  // Behind a status line they are a head, and lose their connection fields in the same way.
  Framing ignored;
  auto failure = Parser<false>(trailers, ignored).parse("HTTP/1.1 200 \r\n" + std::string(text));
  erase_named(trailers.fields, framing.options);
  return failure;
}

}  // namespace devbox::proxy::http1
