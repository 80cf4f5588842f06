#pragma once

#include <string>

#include "runtime/plan/plan.hpp"
#include "runtime/secrets/credentials.hpp"

/// The proxy process's own side. process.hpp has devbox's side.
namespace devbox::runtime {

/// What the proxy finds in its copy of devbox's memory.
struct ProxyContext {
  const RunPlan& plan;
  const std::string& run;
  RunCredentials& credentials;
  certs::Authority* authority;  ///< Null without egress, as is `roots`.
  const certs::Roots* roots;
};

struct ProxySockets {
  sys::Descriptor orders;
  sys::Descriptor requests;
  sys::Descriptor owners;
};

/// The life of the proxy, in a fresh child. It opens the log and confines itself while the sandbox
/// is built, and reports a failure of that when it is told to start.
[[noreturn]] void run_proxy(const ProxyContext& context, ProxySockets sockets);

}  // namespace devbox::runtime
