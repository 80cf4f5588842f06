#pragma once

#include <string_view>

namespace devbox::proxy {

/// What a client's first bytes are the start of.
enum class Sniffed { undecided, tls, http1, http2, other };

/// `lenient` takes anything that starts like a request line for HTTP, so that a malformed request
/// gets an answer. Otherwise the line must end like one too: "GET key" is Redis.
Sniffed sniff(std::string_view bytes, bool lenient);

/// `tls` if some server could find a hello in what starts so; else `undecided` or `other`. Servers
/// differ in what they pass over: an odd record version, or a warning before the hello.
Sniffed suspect_hello(std::string_view bytes);

}  // namespace devbox::proxy
