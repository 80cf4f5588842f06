#include "workspace/fork/apply.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <cstdio>
#include <unordered_set>

#include "sys/error.hpp"

namespace devbox::workspace::fork {
namespace {

bool copy_data(int from, int to) {
  for (off_t at = ::lseek(from, 0, SEEK_DATA); at >= 0; at = ::lseek(from, at, SEEK_DATA)) {
    const off_t end = ::lseek(from, at, SEEK_HOLE);
    if (end < 0 || ::lseek(to, at, SEEK_SET) < 0) return false;
    while (at < end) {
      if (::sendfile(to, from, &at, static_cast<std::size_t>(end - at)) <= 0) return false;
    }
  }
  return errno == ENXIO && ::ftruncate(to, ::lseek(from, 0, SEEK_END)) == 0;
}

/// Deletions come last, so that what moved is never in neither place, unless they make way.
std::vector<const Change*> in_order(const std::vector<Change>& changes) {
  std::unordered_set<std::string_view> added;
  for (const Change& change : changes) {
    if (change.is_addition()) added.insert(change.path);
  }
  const auto makes_way = [&](std::string_view path) {
    for (std::size_t end = path.size(); end != path.npos; end = path.rfind('/', end - 1)) {
      if (added.contains(path.substr(0, end))) return true;
    }
    return false;
  };
  // New files precede changed ones: git's objects are there before a branch names them.
  std::array<std::vector<const Change*>, 4> stages;
  for (const Change& change : changes) {
    if (change.is_blocked()) continue;
    const int stage =
        change.is_deletion() ? (makes_way(change.path) ? 0 : 3) : (change.is_addition() ? 1 : 2);
    stages[stage].push_back(&change);
  }
  std::vector<const Change*> order;
  for (const auto& stage : stages) order.insert(order.end(), stage.begin(), stage.end());
  return order;
}

class Applier {
 public:
  explicit Applier(const Comparison& comparison)
      : upper_(comparison.upper), host_(comparison.host) {
    for (const Change& change : comparison.changes) times_.push_back(change.ours.modified);
    std::sort(times_.begin(), times_.end());
  }

  void make(const Change& change) const {
    const sys::Descriptor parent = host_.open_parent(change.path);
    const std::string leaf = leaf_of(change.path);
    const bool done = change.is_deletion() ? remove(change, parent.get(), leaf.c_str())
                      : change.ours.is_directory()
                          ? make_directory(change, parent.get(), leaf.c_str())
                          : replace(change, parent.get(), leaf.c_str());
    if (!done) {
      sys::throw_errno("cannot change " + host_.name(change.path).native(),
                       "the fork is kept whole: mend the cause, and apply it again");
    }
  }

 private:
  /// The time of the last change is left out: removing another name of the file moves it.
  void require_unchanged(const Change& change) const {
    Node now = host_.at(change.path);
    now.changed = change.theirs.changed;
    if (now.stamp() == change.theirs.stamp()) return;
    throw sys::Error(host_.name(change.path).native() + " changed on the host during the apply",
                     "the fork is kept whole: apply it again");
  }

  bool remove(const Change& change, int parent, const char* leaf) const {
    require_unchanged(change);
    if (!change.theirs.is_directory()) return ::unlinkat(parent, leaf, 0) == 0;
    ::unlinkat(host_.open(change.path, O_PATH | O_DIRECTORY).get(), draft_name, 0);
    return ::unlinkat(parent, leaf, AT_REMOVEDIR) == 0;
  }

  bool make_directory(const Change& change, int parent, const char* leaf) const {
    if (change.is_addition() && ::mkdirat(parent, leaf, change.ours.permissions()) < 0)
      return false;
    const sys::Descriptor directory = host_.open(change.path, O_RDONLY | O_DIRECTORY);
    const mode_t kept = host_.at(change.path).mode & (S_ISGID | S_ISVTX);
    return directory && ::fchmod(directory.get(), change.ours.permissions() | kept) == 0;
  }

  bool replace(const Change& change, int parent, const char* leaf) const {
    ::unlinkat(parent, draft_name, 0);
    try {
      copy_out(upper_, change, parent, draft_name);
      const std::array times{timespec{0, UTIME_OMIT}, time_for(change)};
      ::utimensat(parent, draft_name, times.data(), AT_SYMLINK_NOFOLLOW);
      require_unchanged(change);
      if (::renameat(parent, draft_name, parent, leaf) == 0) return true;
    } catch (const sys::Error&) {
      ::unlinkat(parent, draft_name, 0);
      throw;
    }
    const int cause = errno;
    ::unlinkat(parent, draft_name, 0);
    errno = cause;
    return false;
  }

  /// Build tools must find the files newer than all that the host built, and in the fork's order
  /// among themselves.
  timespec time_for(const Change& change) const {
    const auto later =
        times_.end() - std::upper_bound(times_.begin(), times_.end(), change.ours.modified);
    const std::int64_t time = std::chrono::nanoseconds(start_.time_since_epoch()).count() - later;
    return {time / 1'000'000'000, time % 1'000'000'000};
  }

  const Subtree& upper_;
  const Subtree& host_;
  std::vector<std::int64_t> times_;
  std::chrono::system_clock::time_point start_ = std::chrono::system_clock::now();
};

}  // namespace

void copy_out(const Subtree& upper, const Change& change, int directory, const char* name) {
  if (change.ours.is_link()) {
    const std::string text = upper.content(change.path, change.ours, PATH_MAX).value_or("");
    sys::checked(::symlinkat(text.c_str(), directory, name), "cannot write " + change.path);
    return;
  }
  const sys::Descriptor from =
      change.merged ? sys::memory_file(*change.merged) : upper.open_file(change.path);
  const sys::Descriptor to =
      sys::open_at(directory, name, O_WRONLY | O_CREAT | O_EXCL, sys::Links::refuse, 0600);
  // What replaces a file is on the disk first, so that a power cut leaves one of the two.
  if (!to || !copy_data(from.get(), to.get()) ||
      ::fchmod(to.get(), change.ours.permissions()) < 0 ||
      (!change.is_addition() && ::fdatasync(to.get()) < 0)) {
    sys::throw_errno("cannot write " + change.path);
  }
}

std::size_t apply(const Comparison& comparison) {
  const std::vector<const Change*> order = in_order(comparison.changes);
  if (order.empty()) return 0;
  const Applier applier(comparison);
  for (const Change* change : order) applier.make(*change);
  sys::checked(::syncfs(comparison.host.open("", O_RDONLY).get()),
               "cannot write " + comparison.layer.host.native());
  return order.size();
}

}  // namespace devbox::workspace::fork
