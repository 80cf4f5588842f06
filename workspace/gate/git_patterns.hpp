#pragma once

#include <map>

#include "workspace/gate/secrets.hpp"

namespace devbox::workspace {

/// The filter that the private `~/.gitconfig` defines, and that refuses to add a file.
inline constexpr std::string_view mask_filter = "devbox-mask";

/// Keeps git inside from recording a stand-in, which a later checkout on the host would put in the
/// place of the secret. A repository's `info/exclude` and `info/attributes` get lines for that.
class GitPatterns {
 public:
  /// Both must outlive it.
  GitPatterns(const Secrets& secrets, History& history) : secrets_(secrets), history_(history) {}

  /// The lines for the file at `path`, whose guard is one of those two. Empty if none are needed.
  const std::string& lines_for(const sys::Path& path, Guard guard);
  /// `text` without such lines.
  static std::string strip(std::string_view text);

 private:
  const Secrets& secrets_;
  History& history_;
  std::size_t version_ = 0;
  std::map<sys::Path, std::string> lines_;
};

}  // namespace devbox::workspace
