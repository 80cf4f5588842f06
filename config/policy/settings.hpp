#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "config/policy/log_settings.hpp"
#include "config/policy/network_settings.hpp"
#include "config/policy/packages.hpp"
#include "config/policy/profile_settings.hpp"
#include "config/policy/secret_settings.hpp"
#include "config/policy/sent_limit.hpp"
#include "config/user_setup.hpp"
#include "sys/file.hpp"

namespace devbox::config {

struct AgentSetup;

struct FsSettings {
  bool project_writable = true;
  /// Absolute, with links resolved as far as the path exists. For a project's file these are the
  /// targets that the user trusted, so a link met on the way to one is a trap.
  std::vector<sys::Path> read;
  std::vector<sys::Path> write;
  /// Globs as written, but for `~/`, which is expanded.
  std::vector<std::string> hide;
  std::vector<std::string> reveal;
  /// Serve the grants through the view. Otherwise they are bound directly.
  bool race_free = true;
};

struct UndoSettings {
  std::uint64_t max_bytes = std::uint64_t{5} << 30;  ///< Zero turns undo off.
  std::uint64_t keep_days = 14;                      ///< Zero is no limit.
};

struct EnvSettings {
  std::vector<std::string> pass;  ///< Names of host variables; a final `*` matches any ending.
  std::map<std::string, std::string> set;
  bool may_pass = true;         ///< False if the organisation keeps the host's variables out.
  std::vector<sys::Path> path;  ///< Absolute. Goes before the rest of `PATH`, in this order.
};

/// Zero is no limit.
struct ResourceLimits {
  std::uint64_t memory_bytes = 0;
  std::uint64_t processes = 0;
};

enum class Backend { bwrap, vm };

constexpr std::string_view name(Backend backend) { return backend == Backend::vm ? "vm" : "bwrap"; }

struct VmSettings {
  sys::Path kernel;  ///< Empty for one of the host's.
  std::uint64_t memory_bytes = std::uint64_t{4} << 30;
  std::uint64_t cpus = 2;
  bool emulate = false;  ///< Does without KVM.
};

/// What the layers of configuration come to, as plain checked values. `schema.cpp` has the keys.
struct Settings {
  bool has_feature(std::string_view feature) const {
    return std::find(with.begin(), with.end(), feature) != with.end();
  }

  NetworkSettings network;
  FsSettings fs;
  UndoSettings undo;
  EnvSettings env;
  std::vector<std::string> with;
  /// A registry's reference, or the absolute path of an archive. Empty for the host's own files.
  std::string image;
  bool ptrace = false;
  bool strict_sockets = false;
  std::vector<Secret> secrets;
  std::vector<Login> logins;
  /// The agent's own API. A secret value on its way there is blanked, not refused.
  std::vector<Rule> model_hosts;
  ResourceLimits limits;
  std::vector<SentLimit> sent_limits;  ///< All of them hold, whichever layer has set them.
  PackagePolicy packages;
  Backend backend = Backend::bwrap;
  VmSettings vm;
  LogSettings log;
  std::vector<std::string> profiles;  ///< The policy's list, for `shell` and `auto`.
  ProfileSettings profile;

  /// The project files that took part, outermost first.
  std::vector<sys::Path> project_files;
  /// What the user should hear at launch, such as a mode that the organisation lowered.
  std::vector<std::string> notes;
  /// As far as loading decides it. The plan of the files starts from this and adds the rest.
  UserSetup user_setup;
  /// What the user's settings of each active agent come to.
  std::vector<std::shared_ptr<const AgentSetup>> agents;
};

}  // namespace devbox::config
