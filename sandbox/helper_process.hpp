#pragma once

#include <sys/types.h>

#include <string>

#include "sys/file.hpp"

/// The helper's own side. helper.hpp has devbox's side.
namespace devbox::sandbox {

struct HelperSetup {
  uid_t user;
  gid_t group;
  std::string ruleset;
  sys::Path pasta;
  /// devbox maps its ids, subordinate ones too, and then sends one byte.
  bool is_mapped = false;
};

/// Maps `user` and `group` of the host to 0 in the caller's new user namespace.
void become_namespace_root(uid_t user, gid_t group);

/// The life of the helper, which starts in new user, mount and pid namespaces.
void run_helper(const HelperSetup& setup, sys::Descriptor socket);

}  // namespace devbox::sandbox
