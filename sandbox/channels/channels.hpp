#pragma once

#include <list>

#include "netfw/sockets.hpp"
#include "sandbox/channels/socket_proxy.hpp"
#include "sandbox/files/plan.hpp"
#include "sys/process.hpp"

namespace devbox::sandbox {

/// Serves the channels that need more than a mount, for the length of a run.
class Channels {
 public:
  /// `root` leads to the sandbox's root, in which no command has run yet. Throws for a channel that
  /// the host lacks.
  Channels(sys::EventLoop& loop, const config::Settings& settings,
           const std::vector<sys::Path>& writable, const sys::Path& root);

  /// For `files.editor`. `files` must outlive this.
  void open_editor(const FilePlan& files, const netfw::SocketSource& inside);
  /// Tells the clients of `no_engine_socket` how to get an engine.
  void open_engine_hint();

 private:
  void open_gpg_agent();
  void open_docker();
  void open_notifications();
  sys::Path find_program(const char* feature, const char* name, const char* package) const;
  std::string ask_gnupg(const char* program, std::vector<std::string> arguments) const;

  sys::EventLoop& loop_;
  const Environment host_;
  const std::vector<sys::Path>& writable_;
  const sys::Path root_;
  const sys::Path directory_;
  sys::Descriptor root_directory_;
  std::list<SocketProxy> proxies_;
  /// The bus proxy exits when this closes, even if devbox is killed.
  sys::Descriptor bus_lifeline_;
  sys::Child bus_proxy_;
};

}  // namespace devbox::sandbox
