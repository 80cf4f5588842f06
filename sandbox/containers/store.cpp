#include "sandbox/containers/store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "sys/error.hpp"
#include "sys/forked_child.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"

namespace devbox::sandbox::containers {
namespace {

using sys::Path;

/// A run's ledger lies beside its directory, out of the sandbox's reach. It lists the bound paths,
/// its time is the run's start, and it is locked while the run lives.
Path ledger_of(const Path& run) { return run.native() + ".ledger"; }

/// Runs `work` in a child that may do anything to the files of `ids`.
void as_owner(const std::optional<SubordinateIds>& ids, const std::function<void()>& work) {
  const sys::Descriptor owner = ids ? ids->make_namespace() : sys::Descriptor();
  sys::ForkedChild({"devbox-tidy", "the removal of the containers", {owner.get()}}, [&] {
    if (owner) sys::checked(::setns(owner.get(), CLONE_NEWUSER), "cannot use your subordinate ids");
    work();
  }).join();
}

/// What stands for a "uid" or a "gid" that this user namespace lacks. It may be one of its own too.
std::uint64_t overflow_id(const std::string& kind) {
  const auto text = sys::read_file("/proc/sys/kernel/overflow" + kind, 16, sys::Links::follow);
  return sys::parse_number(sys::trim(text.value_or(""))).value_or(65534);
}

/// Makes the user the owner of what subordinate ids have changed at or below `path` since `start`.
/// An older file of theirs comes from the user's own containers. Returns what failed, if any did.
std::string reclaim(const Path& path, time_t start) try {
  const std::uint64_t unmapped_user = overflow_id("uid");
  const std::uint64_t unmapped_group = overflow_id("gid");
  sys::ForkedChild({"devbox-tidy", "the return of the containers' files"}, [&] {
    const sys::Descriptor top = sys::open_at(AT_FDCWD, path, O_PATH, sys::Links::refuse);
    // Whatever another run moves meanwhile, the walk cannot climb out of its root.
    const bool is_tree = ::fchdir(top.get()) == 0 && ::chroot(".") == 0;
    std::size_t left = 0;
    std::string example;
    const auto take = [&](int parent, const std::string& name, const struct stat& status) {
      // The user's supplementary groups are unmapped.
      const bool is_own =
          status.st_uid == 0 && (status.st_gid == 0 || status.st_gid == unmapped_group);
      if (is_own || status.st_ctime < start) return;
      if (::fchownat(parent, name.c_str(), 0, 0, AT_SYMLINK_NOFOLLOW) == 0) return;
      const int error = errno;
      // A file of another user of the host is none of the containers'.
      if (error == ENOENT || (error == EPERM && status.st_uid == unmapped_user)) return;
      if (left++ == 0) example = fmt::format("{}: {}", sys::printable(name), ::strerror(error));
    };
    sys::visit_tree(is_tree ? "/." : path, take);
    if (left > 0) throw sys::Error(fmt::format("{} left, such as {}", left, example));
  }).join();
  return {};
} catch (const sys::Error& error) {
  return fmt::format("cannot make all files in {} yours again ({})", path.native(), error.what());
}

struct Ledger {
  Path run;
  time_t start = 0;
  std::vector<Path> bound;
  bool is_live = false;
};

/// Held to add a ledger and to tidy, so that no run starts while its files are being taken.
sys::Descriptor take_turn(const Path& runs) {
  sys::Descriptor turn = sys::open_at(AT_FDCWD, runs, O_RDONLY, sys::Links::follow);
  if (turn) sys::checked(::flock(turn.get(), LOCK_EX), "cannot lock " + runs.native());
  return turn;
}

std::vector<Ledger> read_ledgers(const Path& runs) {
  std::vector<Ledger> ledgers;
  for (Path path : sys::children_of(runs)) {
    if (path.extension() != ".ledger") continue;
    const sys::Descriptor file = sys::open_at(AT_FDCWD, path, O_RDONLY, sys::Links::refuse);
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) continue;
    // Some file systems count in steps of two seconds.
    Ledger ledger{.run = path.replace_extension(),
                  .start = status.st_mtime - 2,
                  .is_live = ::flock(file.get(), LOCK_EX | LOCK_NB) < 0};
    const std::string list = sys::read_all(file.get(), SIZE_MAX).value_or("");
    for (const std::string_view bound : sys::split(list, '\0')) {
      if (!bound.empty()) ledger.bound.emplace_back(bound);
    }
    ledgers.push_back(std::move(ledger));
  }
  return ledgers;
}

using FindIds = std::function<std::optional<SubordinateIds>()>;

/// The containers of a live run need their files in `in_use`, so a ledger that shares any of those
/// stays for the last run to finish.
void tidy(const Ledger& ledger, std::span<const Path> in_use, const FindIds& find_ids) {
  std::vector<Path> paths = ledger.bound;
  const auto shared = std::erase_if(paths, [&](const Path& path) {
    return std::ranges::any_of(in_use, [&](const Path& used) {
      return sys::is_within(path, used) || sys::is_within(used, path);
    });
  });
  if (shared > 0 && !sys::is_present(ledger.run)) return;
  const auto ids = find_ids();
  as_owner(ids, [&] {
    std::string failures;
    for (const Path& path : paths) {
      const std::string failure = ids ? reclaim(path, ledger.start) : "";
      if (!failure.empty()) failures += (failures.empty() ? "" : "; ") + failure;
    }
    sys::remove_tree(ledger.run);
    if (shared == 0) ::unlink(ledger_of(ledger.run).c_str());
    if (!failures.empty()) throw sys::Error(failures);
  });
}

std::vector<std::string> tidy_ended_runs(const Path& runs, const FindIds& find_ids) {
  const sys::Descriptor turn = take_turn(runs);
  if (!turn) return {};
  const std::vector<Ledger> ledgers = read_ledgers(runs);
  std::vector<Path> in_use;
  for (const Ledger& ledger : ledgers) {
    if (ledger.is_live) in_use.insert(in_use.end(), ledger.bound.begin(), ledger.bound.end());
  }
  std::vector<std::string> lines;
  for (const Ledger& ledger : ledgers) {
    try {
      if (!ledger.is_live) tidy(ledger, in_use, find_ids);
    } catch (const sys::Error& error) {
      lines.push_back(fmt::format("the containers of a run left files behind: {}", error.what()));
    }
  }
  return lines;
}

}  // namespace

Store::Store(const Path& state, const std::string& run, std::optional<SubordinateIds> ids,
             const std::vector<Path>& bound)
    : ids_(std::move(ids)),
      // The owners in an image depend on the ids that it was unpacked with.
      images_(state / store_name / "images" / (ids_ ? ids_->name() : "single")),
      run_(state / store_name / "runs" / run) {
  sys::make_private_directories(images_);
  sys::make_private_directories(run_.parent_path());
  std::string list;
  for (const Path& path : bound) list.append(path).push_back('\0');
  const sys::Descriptor turn = take_turn(run_.parent_path());
  const auto write = [&](int file) {
    ledger_.reset(::fcntl(file, F_DUPFD_CLOEXEC, 0));
    if (::flock(ledger_.get(), LOCK_EX) < 0 || !sys::write_all(file, list))
      sys::throw_errno("cannot write " + ledger_of(run_).native());
  };
  sys::replace_file(ledger_of(run_), write, 0600, sys::Links::refuse);
  sys::make_private_directories(run_);
}

std::vector<std::string> Store::finish(bool used) {
  if (!used) ::unlink((run_ / "resolv.conf").c_str());
  if (!used && ::rmdir(run_.c_str()) == 0) ::unlink(ledger_of(run_).c_str());
  // Before the turn, so that of two runs that end together one sees that it is the last.
  ::flock(ledger_.get(), LOCK_UN);
  return tidy_ended_runs(run_.parent_path(), [this] { return ids_; });
}

std::vector<std::string> Store::finish_killed_runs(const Path& state,
                                                   std::span<const Path> writable) {
  return tidy_ended_runs(state / store_name / "runs",
                         [&] { return SubordinateIds::find(writable); });
}

std::uint64_t Store::bytes(const Path& state) {
  if (!sys::is_present(state / store_name)) return 0;
  // The result comes back through memory that the child shares.
  const auto release = [](std::uint64_t* shared) { ::munmap(shared, sizeof *shared); };
  void* memory = ::mmap(nullptr, sizeof(std::uint64_t), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) sys::throw_errno("cannot measure the images");
  const std::unique_ptr<std::uint64_t, decltype(release)> sum(static_cast<std::uint64_t*>(memory));
  as_owner(SubordinateIds::find({}), [&] { *sum = sys::tree_bytes(state / store_name); });
  return *sum;
}

void Store::remove(const Path& state) {
  if (!sys::is_present(state / store_name)) return;
  for (const std::string& line : finish_killed_runs(state, {})) throw sys::Error(line);
  as_owner(SubordinateIds::find({}), [&] { sys::remove_tree(state / store_name); });
}

}  // namespace devbox::sandbox::containers
