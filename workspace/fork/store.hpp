#pragma once

#include <chrono>
#include <ctime>
#include <string>
#include <vector>

#include "sys/file.hpp"

/// Forks: what runs wrote, kept apart from the host in the upper directories of overlays.
namespace devbox::workspace::fork {

/// One directory of the host, and the fork's changes to it.
struct Layer {
  enum class Kind {
    project,
    repository,  ///< The project's git directory, where that lies outside it.
    home,        ///< A private home.
    records,     ///< What host programs read of an agent's work, such as its transcripts.
    shared,      ///< The home's copies of the user's settings. It is part of the home's layer.
  };

  bool is_project() const { return kind == Kind::project || kind == Kind::repository; }
  bool is_in_home() const { return kind == Kind::home || kind == Kind::shared; }
  sys::Path upper() const { return directory / "upper"; }
  /// What the fork sees in place of the host's files. It lies between those and the changes.
  sys::Path lower() const { return directory / "lower"; }
  sys::Path work() const { return directory / "work"; }
  sys::Path base() const { return directory / "base"; }

  Kind kind;
  sys::Path host;
  sys::Path directory;
};

/// One fork of a project. docs/internals/architecture.md describes how it is stored.
class Fork {
 public:
  /// `state` is the project's state directory, here and below.
  static std::vector<std::string> names(const sys::Path& state);
  /// Opens an existing fork for reading.
  static Fork open(const sys::Path& state, const std::string& name);
  /// Opens an existing fork, and keeps every other run and command from changing it.
  static Fork claim(const sys::Path& state, const std::string& name);
  /// The same, but makes the fork if need be. An empty `name` makes one with a new name.
  static Fork claim_or_create(const sys::Path& state, const std::string& name);
  /// Removes a fork that may be too damaged or too new to open.
  static void remove(const sys::Path& state, const std::string& name);

  const std::string& name() const { return name_; }
  /// The project's come first.
  const std::vector<Layer>& layers() const { return layers_; }
  bool holds_project() const { return !layers_.empty() && layers_.front().is_project(); }
  bool is_in_use() const;
  std::time_t last_used() const;
  std::chrono::nanoseconds created() const;

  /// These need a claim. The layer for `host` is made if the fork has none.
  Layer layer_for(Layer::Kind kind, const sys::Path& host);
  void remove();

 private:
  Fork(const sys::Path& state, std::string name);
  void require_present() const;
  void lock();
  void read_manifest();

  sys::Path state_;
  std::string name_;
  sys::Path directory_;
  sys::Descriptor lock_;
  std::string manifest_;
  std::vector<Layer> layers_;
};

/// Throws unless `name` can name a fork.
void check_name(const std::string& name);

}  // namespace devbox::workspace::fork
