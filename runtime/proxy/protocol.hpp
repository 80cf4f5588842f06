#pragma once

#include <optional>

#include "proxy/credentials/login/tokens.hpp"
#include "proxy/proxy.hpp"
#include "sandbox/link.hpp"

/// All that devbox and its confined proxy say to each other, beside
/// proxy/admission/owner_queries.hpp. A message starts with its kind, and those shown with an arrow
/// are calls.
namespace devbox::runtime {

using sandbox::Link;
using sandbox::Received;
using sys::FieldReader;
using sys::FieldWriter;

/// From devbox to the proxy.
enum class Order {
  start,   ///< whether to ask, masked values; the DNS socket and the listener -> nothing
  policy,  ///< rules -> nothing, once they are in force
  flow,    ///< flow, whether it passed, process
  begin,   ///< rule, reason, detail, host, port, process -> whether it is on record, its id
  end,     ///< id, bytes up, bytes down, microseconds
  answer,  ///< ticket, then a lookup or a ruling
  stop,    ///< -> nothing, once the log is closed
};

/// From the proxy to devbox, which must take each for the sandbox's own words.
enum class Request {
  look_up,        ///< ticket, host
  ask,            ///< ticket, protocol, host, port, method, target, process
  tracked_files,  ///< answered by a message for each file, and then an empty one
  tokens,         ///< login -> tokens
  check_login,    ///< login -> nothing
  save_login,     ///< login, tokens, whether adopted -> nothing
  lock,           ///< login, lock -> whether it is taken
  renew,          ///< login, lock
  unlock,         ///< login, lock
};

template <typename Kind>
FieldWriter message(Kind kind) {
  return FieldWriter().number(static_cast<std::uint64_t>(kind));
}

/// The readers throw on a value that the writers cannot have meant.
template <typename Enum>
Enum read_enum(FieldReader& in, Enum highest) {
  const std::uint64_t value = in.number();
  if (in.damaged || value > static_cast<std::uint64_t>(highest))
    throw std::out_of_range("a message between devbox and its proxy is damaged");
  return static_cast<Enum>(value);
}

config::Host read_host(FieldReader& in);
std::uint16_t read_port(FieldReader& in);

void write(FieldWriter& out, const proxy::Flow& flow);
proxy::Flow read_flow(FieldReader& in);

/// `process` may be null.
void write(FieldWriter& out, const audit::Process* process);
std::optional<audit::Process> read_process(FieldReader& in);

void write(FieldWriter& out, const proxy::Lookup& lookup);
proxy::Lookup read_lookup(FieldReader& in);

void write(FieldWriter& out, const proxy::Ruling& ruling);
proxy::Ruling read_ruling(FieldReader& in);

void write(FieldWriter& out, const proxy::credentials::Tokens& tokens);
proxy::credentials::Tokens read_tokens(FieldReader& in);

/// What a `NetworkPolicy` judges by.
void write_rules(FieldWriter& out, const config::NetworkSettings& settings);
config::NetworkSettings read_rules(FieldReader& in);

}  // namespace devbox::runtime
