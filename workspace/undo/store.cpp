#include "workspace/undo/store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/tree.hpp"
#include "workspace/gate/snapshot.hpp"
#include "workspace/undo/journal.hpp"

namespace devbox::workspace::undo {
namespace {

using sys::Path;

constexpr const char* size_name = "size";

std::uint64_t size_of(const Path& run) {
  const std::string noted = read_own_file(run / size_name);
  if (!noted.empty()) return sys::FieldReader::parse(noted);
  if (is_live(run)) return 0;
  const std::uint64_t bytes = sys::tree_bytes(run);
  note_size(run, bytes);
  return bytes;
}

bool is_too_old(const Path& run, std::uint64_t days) {
  const auto age = time_now() - Snapshot::glance(run).modified;
  return days > 0 &&
         std::cmp_greater_equal(std::chrono::floor<std::chrono::days>(age).count(), days);
}

std::string key_of(std::uint64_t size, std::chrono::nanoseconds time) {
  return fmt::format("{} {}", size, time.count());
}

}  // namespace

Path store_of(const Path& state) { return state / "undo"; }

std::vector<Path> runs_in(const Path& store) {
  std::vector<Path> runs = sys::children_of(store);
  std::erase_if(runs,
                [](const Path& path) { return std::isdigit(path.filename().c_str()[0]) == 0; });
  std::ranges::sort(runs, std::greater(), &Path::native);
  return runs;
}

sys::Descriptor lock_store(const Path& store, bool wait) {
  sys::Descriptor lock = sys::open_at(AT_FDCWD, store, O_RDONLY, sys::Links::follow);
  if (lock && ::flock(lock.get(), LOCK_EX | (wait ? 0 : LOCK_NB)) < 0) lock.reset();
  return lock;
}

void note_size(const Path& run, std::uint64_t bytes) try {
  write_own_file(run / size_name, std::to_string(bytes));
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): it is measured instead.
}

void prune(const Path& store, const config::UndoSettings& settings, const std::string& latest) {
  std::vector<Path> runs = runs_in(store);
  const sys::Descriptor lock = runs.empty() ? sys::Descriptor() : lock_store(store, false);
  if (!lock) return;
  const bool has_grown = std::erase(runs, store / latest) > 0;
  std::size_t staying = std::min(runs.size(), config::limits::undo_runs - (has_grown ? 1 : 0));
  while (staying > 0 && is_too_old(runs[staying - 1], settings.keep_days)) --staying;
  std::uint64_t bytes = has_grown ? size_of(store / latest) : 0;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (has_grown && i < staying) bytes += size_of(runs[i]);
    if ((i >= staying || bytes > settings.max_bytes) && !is_live(runs[i])) {
      // Without its journal it is no run, whatever a kill leaves of the rest.
      sys::remove_tree(runs[i] / "journal");
      sys::remove_tree(runs[i]);
    }
  }
}

RestoredTimes::RestoredTimes(const Path& store) : journal_(store / "times", "devbox times 1") {}

void RestoredTimes::add(const Stamp& restored, std::chrono::nanoseconds original) {
  if (const auto oldest = follow(restored, original); oldest != original)
    journal_.set(key_of(restored.size, oldest), std::to_string(original.count()));
}

/// Stops at `wanted`.
std::chrono::nanoseconds RestoredTimes::follow(const Stamp& found,
                                               std::chrono::nanoseconds wanted) const {
  // Times that programs set can form a loop.
  constexpr int longest_chain = 1000;
  std::chrono::nanoseconds at = found.modified;
  for (int i = 0; i < longest_chain && at != wanted; ++i) {
    const std::string* earlier = journal_.find(key_of(found.size, at));
    if (earlier == nullptr) break;
    at = std::chrono::nanoseconds(std::strtoll(earlier->c_str(), nullptr, 10));
  }
  return at;
}

}  // namespace devbox::workspace::undo
