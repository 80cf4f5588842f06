#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sys/file.hpp"

namespace devbox::workspace {

/// Finds the few directories that matter in large trees. A directory is read again only when its
/// change time has moved, which no unprivileged process can prevent. No link is followed.
class Tree {
 public:
  struct Entry {
    std::string_view directory;
    std::string_view name;
    unsigned char type;  ///< `DT_REG` and so on.
  };
  /// Called from several threads.
  using Filter = std::function<bool(const Entry&)>;

  struct Findings {
    std::vector<std::string> directories;  ///< Shallow ones first.
    std::vector<std::string> notable;      ///< Those of them with a notable entry, in that order.
  };

  /// It enters no directory for which `is_skipped` holds.
  Tree(Filter is_notable, Filter is_skipped)
      : is_notable_(std::move(is_notable)), is_skipped_(std::move(is_skipped)) {}

  Findings scan(const std::vector<sys::Path>& roots);

  /// Starts from what `save` wrote, if that had the same `edition`, which stands for the filter.
  void load(const sys::Path& file, std::string_view edition);
  /// Keeps what the last scan saw, if that is news and the tree is large enough to gain by it.
  void save(const sys::Path& file, std::string_view edition) const;

 private:
  struct Directory {
    std::uint64_t inode = 0;
    std::uint64_t changed = 0;  ///< In nanoseconds. Zero if the listing must not be reused.
    std::string children;       ///< Names, each ended by a slash.
    bool notable = false;
    std::uint64_t scan = 0;
    std::size_t entries_read = 0;
    int error = 0;  ///< Why it could not be opened.
  };
  using Known = std::pair<const std::string, Directory>;

  void refresh(Known& known) const;
  void list(Known& known, int descriptor) const;
  void refresh_all(const std::vector<Known*>& level) const;

  Filter is_notable_;
  Filter is_skipped_;
  std::unordered_map<std::string, Directory> directories_;
  std::uint64_t scans_ = 0;
  std::size_t entries_read_ = 0;
};

}  // namespace devbox::workspace
