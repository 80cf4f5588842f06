#include "sandbox/containers/store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

/// Makes the user the owner of what subordinate ids have changed at or below `path` since `start`.
/// An older file of theirs comes from the user's own containers.
void reclaim(const Path& path, time_t start) {
  sys::ForkedChild({"devbox-tidy", "the return of the containers' files"}, [&] {
    const sys::Descriptor top = sys::open_at(AT_FDCWD, path, O_PATH, sys::Links::refuse);
    // Whatever another run moves meanwhile, the walk cannot climb out of its root.
    const bool is_tree = ::fchdir(top.get()) == 0 && ::chroot(".") == 0;
    sys::visit_tree(is_tree ? "/." : path,
                    [&](int parent, const std::string& name, const struct stat& status) {
                      // Ids that are not the user's to change fail here, and stay.
                      if (status.st_ctime >= start && (status.st_uid != 0 || status.st_gid != 0))
                        std::ignore = ::fchownat(parent, name.c_str(), 0, 0, AT_SYMLINK_NOFOLLOW);
                    });
  }).join();
}

std::vector<std::string> tidy(const Path& run, int ledger,
                              const std::optional<SubordinateIds>& ids) try {
  struct stat status{};
  sys::checked(::fstat(ledger, &status), "cannot read " + ledger_of(run).native());
  const std::string bound = sys::read_all(ledger, SIZE_MAX).value_or("");
  as_owner(ids, [&] {
    for (const std::string_view path : sys::split(bound, '\0')) {
      // Some file systems count in steps of two seconds.
      if (ids && !path.empty()) reclaim(path, status.st_mtime - 2);
    }
    sys::remove_tree(run);
  });
  ::unlink(ledger_of(run).c_str());
  return {};
} catch (const sys::Error& error) {
  return {fmt::format("the containers of a run are left on the disk: {}", error.what())};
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
  // Locked before it has its name, so that no other launch takes it for a killed run's.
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
  if (!used && ::rmdir(run_.c_str()) == 0 && ::unlink(ledger_of(run_).c_str()) == 0) return {};
  return tidy(run_, sys::open_at(AT_FDCWD, ledger_of(run_), O_RDONLY, sys::Links::refuse).get(),
              ids_);
}

std::vector<std::string> Store::finish_killed_runs(const Path& state,
                                                   std::span<const Path> writable) {
  std::vector<std::string> lines;
  for (Path path : sys::children_of(state / store_name / "runs")) {
    if (path.extension() != ".ledger") continue;
    const sys::Descriptor ledger = sys::open_at(AT_FDCWD, path, O_RDONLY, sys::Links::refuse);
    if (!ledger || ::flock(ledger.get(), LOCK_EX | LOCK_NB) < 0) continue;
    for (auto& line : tidy(path.replace_extension(), ledger.get(), SubordinateIds::find(writable)))
      lines.push_back(std::move(line));
  }
  return lines;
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
