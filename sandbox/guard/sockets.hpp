#pragma once

#include <set>

#include "sandbox/guard/names.hpp"
#include "sandbox/guard/site.hpp"

namespace devbox::sandbox {

/// Masks the host's Unix sockets in bound directories: a read-only bind does not stop a connection.
/// One that is granted by its own path stays.
class Sockets {
 public:
  explicit Sockets(Site& site);

  /// Chooses the live sockets among `found`, and those that the kernel lists in other binds.
  void choose(const std::set<sys::Path>& found);
  void apply();
  /// Masks a new entry if it is a socket that the host listens on.
  void notice(const sys::Path& path);

 private:
  bool is_exposed(const sys::Path& path) const;

  Site& site_;
  PathGlobs reveal_;
  std::set<sys::Path> chosen_;
};

}  // namespace devbox::sandbox
