#pragma once

#include <optional>

#include "proxy/credentials/login/store.hpp"
#include "proxy/proxy.hpp"
#include "runtime/approvals/owned_access.hpp"
#include "runtime/secrets/masked_value.hpp"
#include "sys/ipc/channel.hpp"

/// What devbox tells its confined proxy. process.hpp says what each does.
namespace devbox::runtime::to_proxy {

using sys::ipc::Done;

struct Start {
  using Reply = Done;
  sys::Descriptor dns_socket;
  sys::Descriptor listener;  ///< Empty without egress.
  bool asks;                 ///< Whether devbox decides the requests that no rule names.
};

struct Watch {
  std::vector<MaskedValue> masked;
};

struct SetPolicy {
  using Reply = Done;
  config::NetworkSettings settings;
};

struct RecordFlow {
  config::Flow flow;
  bool passed;
  std::optional<audit::Process> owner;
};

struct RecordRefusals {
  bool tcp;
  std::uint64_t count;
};

struct RecordFiles {
  std::vector<audit::FileAccess> accesses;
};

/// A TCP connection by port.
struct BeginRecord {
  using Reply = std::optional<audit::Writer::Id>;
  bool allowed;
  std::string rule;
  std::string reason;
  std::string detail;
  std::string host;
  std::uint16_t port;
  std::optional<audit::Process> owner;
};

struct UpdateRecord {
  audit::Writer::Id id;
  std::uint64_t bytes_up;
  std::uint64_t bytes_down;
};

struct EndRecord {
  audit::Writer::Id id;
  std::uint64_t bytes_up;
  std::uint64_t bytes_down;
  std::uint64_t duration_us;
};

/// Answers the request that came with `ticket`.
template <typename Value>
struct Answer {
  std::uint64_t ticket;
  Value value;
};

struct Stop {
  using Reply = Done;
};

}  // namespace devbox::runtime::to_proxy

/// What the proxy asks of devbox, which must take each for the sandbox's own words.
namespace devbox::runtime::to_broker {

using sys::ipc::Done;
using Lock = proxy::credentials::LoginStore::Lock;

/// Gets an `Answer<Lookup>`.
struct LookUp {
  std::uint64_t ticket;
  std::string name;
};

/// Gets an `Answer<Decision>`.
struct Ask {
  std::uint64_t ticket;
  OwnedAccess access;
  std::optional<audit::Process> process;
};

/// Gets a `TrackedFile` for each file, and then one without content.
struct SendTrackedFiles {};

struct TrackedFile {
  std::optional<std::string> content;
};

// The functions of a `cache::Store`.

/// Gets an `Answer<cache::File>`.
struct OpenCached {
  std::uint64_t ticket;
  std::string url;
  bool may_add;
};

struct KeepCached {
  std::string url;
  sys::Descriptor file;
};

struct DropCached {
  std::string url;
};

// The functions of a `LoginStore`. `login` is its place in `BrokerServices::logins`.

struct ReadTokens {
  using Reply = proxy::credentials::Tokens;
  std::size_t login;
};

struct CheckWritable {
  using Reply = Done;
  std::size_t login;
};

struct SaveTokens {
  using Reply = Done;
  std::size_t login;
  proxy::credentials::Tokens tokens;
  bool adopted;
};

struct TryLock {
  using Reply = bool;
  std::size_t login;
  Lock lock;
};

struct RenewLock {
  std::size_t login;
  Lock lock;
};

struct Unlock {
  std::size_t login;
  Lock lock;
};

}  // namespace devbox::runtime::to_broker
