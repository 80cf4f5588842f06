#pragma once

#include <map>
#include <string>
#include <string_view>

#include "workspace/plan.hpp"
#include "workspace/rules/names.hpp"
#include "workspace/rules/path_globs.hpp"

namespace devbox::workspace {

/// Gives each path its class. It looks at no file: what only the files can tell, such as where
/// `core.hooksPath` points, comes to it as marks.
class Rules {
 public:
  /// `plan` must outlive it.
  explicit Rules(const Plan& plan);

  /// The place of `name` in `directory`, whose own place is `parent`.
  Place step(const Place& parent, std::string_view directory, std::string_view name) const;
  /// The same from the root down. `path` is absolute and has no links.
  Place classify(const sys::Path& path) const;

  /// Adds what `meaning` says to the place of `path`, or with `writable` unset takes that away.
  void mark(const sys::Path& path, const Place& meaning);
  /// Marks the directories above `path`, where a link would lead to another file.
  void mark_way_to(const sys::Path& path);
  /// The marks at and below `directory`, by their paths.
  std::map<sys::Path, Place> marks_within(const sys::Path& directory) const;
  /// For a directory that is gone.
  void forget_layout(const sys::Path& directory);
  /// Changes whenever a place may have.
  std::uint32_t version() const { return version_; }

  /// Whether places below two directories can differ though theirs are the same.
  bool has_anchored_globs() const { return hide_.has_anchored() || reveal_.has_anchored(); }
  /// Whether `fs.reveal` shows this one key of the file.
  bool reveals(const sys::Path& path, std::string_view key) const;

  /// A mark that takes nothing away.
  static constexpr Place neutral{.writable = true};

 private:
  struct Mark {
    Place meaning = neutral;
    const Grant* grant = nullptr;
  };
  template <typename Value>
  using ByText = std::map<std::string, Value, std::less<>>;

  Mark& mark_at(const sys::Path& path);
  const Mark* find_mark(std::string_view directory, std::string_view name) const;

  const Plan& plan_;
  const Names& names_ = Names::builtin();
  PathGlobs hide_;
  PathGlobs reveal_;
  ByText<ByText<Mark>> marks_;  ///< By directory and name.
  std::vector<sys::Path> roots_;
  std::uint32_t version_ = 1;
};

}  // namespace devbox::workspace
