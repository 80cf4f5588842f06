#pragma once

#include <sys/types.h>

#include <string>

#include "sys/file.hpp"

/// The helper's own side, and what it is told. helper.hpp has devbox's side.
namespace devbox::sandbox {

struct HelperSetup {
  uid_t user;
  gid_t group;
  std::string ruleset;
  sys::Path pasta;
};

/// Descriptors that come with a request add to those kept from earlier ones.
struct HelperRequest {
  enum class Kind {
    keep,
    start_bwrap,  ///< The last descriptor holds the program and its arguments, NUL between them.
    await_network,
    load_ruleset,  ///< The last descriptor holds the script.
    socket,
    mount_namespace,
  };

  Kind kind;
  int domain = 0;
  int type = 0;
  int protocol = 0;
};

/// A reply is this byte, or a `Step` and the cause of its failure.
inline constexpr char helper_success = '+';

/// Maps `user` and `group` of the host to 0 in the caller's new user namespace.
void become_namespace_root(uid_t user, gid_t group);

/// The life of the helper, which starts in new user, mount and pid namespaces.
[[noreturn]] void run_helper(const HelperSetup& setup, int channel) noexcept;

}  // namespace devbox::sandbox
