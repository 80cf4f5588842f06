#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/trust/saved_rules.hpp"
#include "sandbox/session/output_file.hpp"
#include "sys/ipc/channel.hpp"

/// What the user's other commands ask of a live run.
namespace devbox::runtime::to_run {

using sys::ipc::Done;

struct GetStatus {
  struct Reply {
    int pid;
    config::Mode mode;
    sys::Path project;
    std::string command;
    std::map<std::uint16_t, std::uint16_t> published;  ///< The host's port, by the sandbox's.
  };
};

/// Has the sandbox serve one `run_session`, on the other end of `session`.
struct Exec {
  struct Reply {
    sys::Path project;
    sys::Path directory;
    std::map<std::string, std::string> environment;
  };

  sys::Descriptor session;
};

/// Goes on copying for the processes that an `Exec` has left behind.
struct CopyOutput {
  using Reply = Done;
  sandbox::OutputFile output;
};

struct Publish {
  using Reply = Done;
  std::uint16_t port;
  std::uint16_t host_port;
};

struct Unpublish {
  using Reply = Done;
  std::uint16_t port;
};

/// Puts rules in force. Returns warnings.
struct AddRules {
  using Reply = std::vector<std::string>;
  config::List list;
  bool saved;  ///< They stand in a file, which the run reads again.
  std::vector<std::string> rules;
};

/// Drops those of the rules that were added for this run alone, and reads the files again.
/// Returns warnings.
struct RemoveRules {
  using Reply = std::vector<std::string>;
  config::List list;
  std::vector<std::string> rules;
};

/// Reads the project's file again, which the user has reviewed. Returns warnings.
struct Reload {
  using Reply = std::vector<std::string>;
};

/// The SHA-256 of the project's file as it is in force.
struct GetDigest {
  using Reply = std::string;
};

/// The oldest question for the user, if there is one. Its texts are not inert.
struct GetQuestion {
  struct Oldest {
    std::uint64_t id;
    std::string rule;
    std::string request;
    std::string command;
    std::size_t open;  ///< How many there are.
  };
  using Reply = std::optional<Oldest>;
};

struct AnswerQuestion {
  using Reply = Done;
  std::uint64_t id;
  std::string answer;  ///< One of `answers`.
};

}  // namespace devbox::runtime::to_run
