#include "sandbox/guard/tripwire.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <memory>
#include <semaphore>

#include "sandbox/step.hpp"
#include "sys/error.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

/// A system call that names a file, with the positions of its arguments.
struct FileCall {
  int number;
  bool Traps::* trap;
  int path;
  int base = -1;   ///< The directory that the path starts at.
  int flags = -1;  ///< Those of open(2).
};

constexpr std::array file_calls{
    FileCall{SCMP_SYS(openat), &Traps::writes, 1, 0, 2},
    FileCall{SCMP_SYS(open), &Traps::writes, 0, -1, 1},
    FileCall{SCMP_SYS(openat2), &Traps::writes, 1, 0},
    FileCall{SCMP_SYS(creat), &Traps::writes, 0},
    FileCall{SCMP_SYS(truncate), &Traps::writes, 0},
    FileCall{SCMP_SYS(truncate64), &Traps::writes, 0},
    FileCall{SCMP_SYS(rename), &Traps::writes, 1},
    FileCall{SCMP_SYS(renameat), &Traps::writes, 3, 2},
    FileCall{SCMP_SYS(renameat2), &Traps::writes, 3, 2},
    FileCall{SCMP_SYS(link), &Traps::writes, 1},
    FileCall{SCMP_SYS(linkat), &Traps::writes, 3, 2},
    FileCall{SCMP_SYS(mkdir), &Traps::directories, 0},
    FileCall{SCMP_SYS(mkdirat), &Traps::directories, 1, 0},
#ifdef SYS_unlink
    FileCall{SCMP_SYS(unlink), &Traps::removals, 0},
    FileCall{SCMP_SYS(rmdir), &Traps::removals, 0},
#else
    FileCall{SCMP_SYS(unlinkat), &Traps::removals, 1, 0},
#endif
};

constexpr std::array<std::uint64_t, 2> writing_flags{O_WRONLY, O_RDWR};

/// How long the sandbox has to make no call before a lull is looked for.
constexpr int pause_ms = 50;

// From linux/seccomp.h of Linux 6.6. The two sides take turns on one processor, which is quicker.
constexpr unsigned long set_listener_flags = _IOW('!', 4, std::uint64_t);
constexpr unsigned long synchronous_wake_up = 1;

void check(int result) {
  if (result >= 0) return;
  throw StepError(Step::seccomp,
                  std::string("cannot build the guard's seccomp filter: ") + ::strerror(-result));
}

void add_rules(scmp_filter_ctx filter, const FileCall& call) {
  const auto add = [&](std::initializer_list<scmp_arg_cmp> conditions) {
    check(::seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, call.number, conditions.size(),
                                   conditions.begin()));
  };
  if (call.flags >= 0) {
    for (const std::uint64_t flag : writing_flags) {
      add({{static_cast<unsigned>(call.flags), SCMP_CMP_MASKED_EQ, flag, flag}});
    }
  } else if (call.trap == &Traps::removals && call.base >= 0) {
    add({{0, SCMP_CMP_MASKED_EQ, 0xffffffff, static_cast<unsigned>(AT_FDCWD)}});
  } else {
    add({});
  }
}

/// Null for the making of a user namespace.
const FileCall* find_call(const seccomp_data& data) {
  static const std::uint32_t native = ::seccomp_arch_native();
  int number = data.nr;
  if (data.arch != native) {
    const std::unique_ptr<char, void (*)(void*)> name(
        ::seccomp_syscall_resolve_num_arch(data.arch, number), std::free);
    number = ::seccomp_syscall_resolve_name(name.get());
  }
  const auto* found = std::ranges::find(file_calls, number, &FileCall::number);
  return found != file_calls.end() ? found : nullptr;
}

bool peek(const seccomp_notif& call, std::uint64_t address, void* place, std::size_t size) {
  const iovec here{place, size};
  const iovec there{std::bit_cast<void*>(static_cast<std::uintptr_t>(address)), size};
  return ::process_vm_readv(static_cast<pid_t>(call.pid), &here, 1, &there, 1, 0) > 0;
}

std::optional<std::string> text_at(const seccomp_notif& call, std::uint64_t address) {
  std::string text;
  // Aligned pieces never reach into a page that the text does not.
  for (std::array<char, 512> piece; text.size() < PATH_MAX;) {
    const std::size_t size = piece.size() - (address + text.size()) % piece.size();
    if (!peek(call, address + text.size(), piece.data(), size)) return std::nullopt;
    const std::size_t length = ::strnlen(piece.data(), size);
    text.append(piece.data(), length);
    if (length < size) break;
  }
  return text;
}

/// The flags of openat2(2) lie in memory, where the filter cannot see them.
bool only_reads(const seccomp_notif& call, const FileCall& kind) {
  std::uint64_t flags = 0;
  return kind.number == SCMP_SYS(openat2) && peek(call, call.data.args[2], &flags, sizeof flags) &&
         (flags & O_ACCMODE) == O_RDONLY;
}

bool is_git(const seccomp_notif& call) {
  const sys::Descriptor file(
      ::open(fmt::format("/proc/{}/comm", call.pid).c_str(), O_RDONLY | O_CLOEXEC));
  return sys::read_all(file.get(), 64) == "git\n";
}

Path absolute(const seccomp_notif& call, const FileCall& kind, const std::string& text) {
  const int base = kind.base < 0 ? AT_FDCWD : static_cast<int>(call.data.args[kind.base]);
  const std::string link = base == AT_FDCWD ? fmt::format("/proc/{}/cwd", call.pid)
                                            : fmt::format("/proc/{}/fd/{}", call.pid, base);
  std::error_code error;
  return std::filesystem::read_symlink(link, error) / text;
}

}  // namespace

std::string tripwire_filter(Traps traps) {
  const std::unique_ptr<void, void (*)(scmp_filter_ctx)> owner(::seccomp_init(SCMP_ACT_ALLOW),
                                                               ::seccomp_release);
  scmp_filter_ctx filter = owner.get();
  // The sandbox's main filter refuses other architectures and clone3, whose flags lie in memory.
  check(::seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
  if (::seccomp_arch_native() == SCMP_ARCH_X86_64) check(::seccomp_arch_add(filter, SCMP_ARCH_X86));
  for (const FileCall& call : file_calls) {
    if (traps.*call.trap) add_rules(filter, call);
  }
  const scmp_arg_cmp nests{0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER};
  for (const int call : {SCMP_SYS(unshare), SCMP_SYS(clone)}) {
    check(::seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, call, 1, &nests));
  }
  const sys::Descriptor file = sys::memory_file({});
  check(::seccomp_export_bpf(filter, file.get()));
  ::lseek(file.get(), 0, SEEK_SET);
  return sys::read_all(file.get(), SSIZE_MAX).value_or("");
}

Tripwire::Tripwire(int listener, Interests interests, Lull& lull, pid_t init)
    : listener_(listener),
      interests_(std::move(interests)),
      lull_(lull),
      init_(init),
      bell_(sys::checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")) {
  ::ioctl(listener_, set_listener_flags, synchronous_wake_up);
  const auto apart = std::make_shared<std::binary_semaphore>(0);
  worker_.emplace([this, apart](int stop) {
    // The guard cannot change mount namespace while it shares its root with a thread.
    ::unshare(CLONE_FS);
    apart->release();
    serve(stop);
  });
  apart->acquire();
}

std::optional<Trip> Tripwire::examine(const seccomp_notif& call) {
  using enum Trip::Kind;
  const FileCall* kind = find_call(call.data);
  if (kind == nullptr) return Trip{nesting};
  const bool writes = kind->trap == &Traps::writes;
  const auto thread = static_cast<pid_t>(call.pid);
  if (writes && thread != init_) lull_.interrupt(thread, call.data.nr);
  if (only_reads(call, *kind)) return std::nullopt;
  const auto tell = [&](std::string_view name) {
    return writes && interests_.writing(name) ? std::optional(Trip{write}) : std::nullopt;
  };
  auto text = text_at(call, call.data.args[kind->path]);
  if (!text) return errno == EPERM ? tell({}) : std::nullopt;
  text->erase(text->find_last_not_of('/') + 1);
  const std::string_view name = std::string_view(*text).substr(text->rfind('/') + 1);
  if (name.empty()) return std::nullopt;
  if (kind->trap == &Traps::removals) {
    if (!interests_.removing(name) || !is_git(call)) return std::nullopt;
    return Trip{removal, absolute(call, *kind, *text).lexically_normal()};
  }
  const Path& project = interests_.project;
  if (!project.empty() && text->find("../") != std::string::npos) {
    Path path = absolute(call, *kind, *text);
    if (path.native().starts_with(project.native() + '/') &&
        path.lexically_normal().parent_path() == project.parent_path()) {
      return Trip{escape, std::move(path)};
    }
  }
  return tell(name);
}

void Tripwire::post(Waiting waiting) {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) ::eventfd_write(bell_.get(), 1);
  waiting_.push_back(std::move(waiting));
}

void Tripwire::answer() {
  seccomp_notif call{};
  if (::ioctl(listener_, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) return;
  std::optional<Trip> trip = examine(call);
  if (trip && trip->kind != Trip::Kind::write) return post({std::move(*trip), call.id});
  if (trip) post({std::move(*trip)});
  reply(call.id, 0);
}

void Tripwire::serve(int stop) {
  std::array<pollfd, 2> sources{{{listener_, POLLIN, 0}, {stop, POLLIN, 0}}};
  while (sources[1].revents == 0 && (sources[0].revents & POLLHUP) == 0) {
    const int ready = ::poll(sources.data(), sources.size(), lull_.start() ? -1 : pause_ms);
    if (ready == 0 && lull_.try_to_begin()) post({{Trip::Kind::lull}});
    if (ready > 0 && (sources[0].revents & POLLIN) != 0) answer();
  }
}

void Tripwire::reply(std::uint64_t call, int error) const {
  seccomp_notif_resp answer{.id = call, .error = -error};
  if (error == 0) answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  ::ioctl(listener_, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

void Tripwire::drain(const std::function<int(const Trip&)>& handle) {
  std::vector<Waiting> taken;
  {
    const std::lock_guard lock(mutex_);
    eventfd_t rings = 0;
    ::eventfd_read(bell_.get(), &rings);
    taken.swap(waiting_);
  }
  for (const auto& [trip, call] : taken) {
    const int error = handle(trip);
    if (call) reply(*call, error);
  }
}

}  // namespace devbox::sandbox
