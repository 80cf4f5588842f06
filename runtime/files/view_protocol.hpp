#pragma once

#include "sys/ipc/channel.hpp"
#include "workspace/gate/services.hpp"
#include "workspace/view/server.hpp"

/// What the view's server asks of devbox, or tells it. `Bind` has a channel of its own, so that it
/// never waits behind git.
namespace devbox::runtime::to_devbox {

struct ListTracked {
  using Reply = std::optional<workspace::git::Tracked>;
  sys::Path work_tree;
};

struct ReadBlob {
  using Reply = std::optional<std::string>;
  sys::Path work_tree;
  std::string id;
};

struct FindLockKind {
  using Reply = workspace::view::LockKind;
  pid_t thread;
};

struct SecretFile {
  sys::Path path;
  std::string content;
};

struct FileEvents {
  std::vector<workspace::view::CallerEvents> rows;
};

struct CannotKeep {
  sys::Path path;
  int error;
};

struct Surveyed {};
struct Alive {};

struct Bind {
  using Reply = sys::ipc::Done;
  sys::Path path;
  std::uint64_t inode;
};

}  // namespace devbox::runtime::to_devbox
