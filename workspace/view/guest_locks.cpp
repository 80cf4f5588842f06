#include "workspace/view/guest_locks.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "workspace/view/connection.hpp"

namespace devbox::workspace::view {
namespace {

using namespace std::chrono_literals;

/// Enough for a short transaction. All of the guest's files wait meanwhile.
constexpr auto longest_wait = 1s;
constexpr auto retry_interval = 5ms;

}  // namespace

/// False only if another's lock is in the way. Where there are no locks, the host has none either.
bool GuestLocks::set(Kind kind, const Opening& opening, int type) {
  const struct flock all{.l_type = static_cast<short>(type), .l_whence = SEEK_SET};
  const int operation = type == F_RDLCK ? LOCK_SH : type == F_WRLCK ? LOCK_EX : LOCK_UN;
  const int result = kind == records ? ::fcntl(opening.file.get(), F_OFD_SETLK, &all)
                                     : ::flock(opening.file.get(), operation | LOCK_NB);
  return result == 0 || (errno != EAGAIN && errno != EACCES);
}

void GuestLocks::File::set_all(Kind kind, int type) const {
  for (const auto& opening : openings) set(kind, *opening, type);
}

bool GuestLocks::File::lock(Kind kind, const std::shared_ptr<Opening>& added) {
  if (holders.at(kind)) return true;
  if (!added->excludes.at(kind)) return set(kind, *added, F_RDLCK);
  set_all(kind, F_UNLCK);
  const bool is_taken = set(kind, *added, F_WRLCK);
  if (is_taken) holders.at(kind) = added;
  if (!is_taken) set_all(kind, F_RDLCK);
  return is_taken;
}

void GuestLocks::File::relax(Kind kind) {
  const auto excludes = [&](const auto& opening) { return opening->excludes.at(kind); };
  if (!holders.at(kind) || std::ranges::any_of(openings, excludes)) return;
  set(kind, *std::exchange(holders.at(kind), nullptr), F_UNLCK);
  set_all(kind, F_RDLCK);
}

void GuestLocks::release(const Key& key, const std::shared_ptr<Opening>& opening) {
  File& file = files_.at(key);
  std::erase(file.openings, opening);
  for (const Kind kind : {whole_file, records}) {
    if (file.holders.at(kind) != opening) set(kind, *opening, F_UNLCK);
    file.relax(kind);
  }
  if (file.openings.empty()) files_.erase(key);
}

GuestLocks::Claim GuestLocks::claim(sys::Descriptor file, int access) {
  struct stat status{};
  must(::fstat(file.get(), &status));
  const Key key{status.st_dev, status.st_ino};
  const bool writes = access != O_RDONLY;
  // An exclusive `flock` needs no right to write, and lock files are empty.
  const auto opening =
      std::make_shared<Opening>(Opening{std::move(file), {writes || status.st_size == 0, writes}});
  File& known = files_[key];
  if (known.lock(whole_file, opening) && known.lock(records, opening)) {
    known.openings.push_back(opening);
    deadlines_.erase(key);
    return {opening.get(), [this, key, opening](void*) { release(key, opening); }};
  }
  release(key, opening);
  const Clock::time_point now = Clock::now();
  // Those are of callers that have given up.
  std::erase_if(deadlines_,
                [&](auto& each) { return each.first != key && each.second + longest_wait < now; });
  if (now < deadlines_.try_emplace(key, now + longest_wait).first->second)
    throw Postponed{now + retry_interval};
  deadlines_.erase(key);
  fail(EBUSY);
}

}  // namespace devbox::workspace::view
