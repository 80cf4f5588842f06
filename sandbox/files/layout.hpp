#pragma once

#include <optional>
#include <vector>

#include "config/locations.hpp"
#include "sandbox/files/plan.hpp"
#include "sandbox/files/stores.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {

/// Ends the part of a file that `Layout::provide_head` writes.
inline constexpr std::string_view head_divider =
    "# devbox renews everything above this line at each launch\n";

/// Collects what the sandbox is to see, in any order, and turns it into the mounts and home entries
/// of a plan. Targets are paths without links.
class Layout {
 public:
  /// Starts with the private home, which is `plan.home`. Fills `plan`, which must outlive it.
  Layout(const config::Locations& locations, std::vector<Store> stores, FilePlan& plan);

  const config::Locations& locations() const { return locations_; }
  const std::vector<Store>& stores() const { return stores_; }
  FilePlan& plan() { return plan_; }

  /// Of two mounts at one target, the later wins.
  void add(Mount mount);
  /// An empty directory that takes nothing but the mounts below it.
  void add_sealed(const sys::Path& target);
  /// Puts a ProvidedFile at `path`, as the host spells it, in place of whatever is there.
  void provide(const sys::Path& path, std::string content);
  /// Starts a file of the private home with `content`, and keeps what the sandbox appended to it.
  /// The format must take `#` comments. A tool that rewrites its file loses the comment between the
  /// two, and with `Repeats::dropped` its old copy of a setting then gives way to `content`.
  enum class Repeats { kept, dropped };
  void provide_head(const sys::Path& relative, const std::string& content,
                    Repeats repeats = Repeats::kept);

  /// Resolves `path`. Nothing if it is missing, or leads through a link that a sandbox can change.
  std::optional<sys::ResolvedPath> resolve(const sys::Path& path) const;
  /// Makes the links of `route` exist inside.
  void add_links(const sys::ResolvedPath& route);
  /// Makes `path` work inside as on the host, read-only. Does nothing if it does not resolve, lies
  /// in a store, or contains the project or a private directory. Returns whether it works inside.
  bool show(const sys::Path& path);
  /// Shows the host's `source` read-only at `target` instead, on the same terms.
  bool show_at(const sys::Path& source, const sys::Path& target);

  /// Whether the host's own `path` is visible inside.
  bool shows(const sys::Path& path) const;
  /// Whether `path` lies in a store that no grant has opened by name.
  bool hides(const sys::Path& path) const;
  /// Whether a bind at `path` would bury a directory that is the sandbox's own, such as its home.
  bool buries_private(const sys::Path& path) const;
  /// Whether `path` is a plain part of the private home, with nothing planned at or below it.
  bool is_private(const sys::Path& path) const;
  bool in_store(const sys::Path& path) const;

  /// Hides the stores that a bind covers, and writes the plan's mounts.
  void finish();

 private:
  const Mount* enclosing(const sys::Path& path, const std::vector<Mount>& mounts) const;
  std::optional<sys::ResolvedPath> showable(const sys::Path& path) const;
  void hide_stores();
  void place(Mount mount);

  const config::Locations& locations_;
  std::vector<Store> stores_;
  FilePlan& plan_;
  std::vector<Mount> mounts_;
  std::vector<sys::Path> seals_;
};

}  // namespace devbox::sandbox
