#include "sandbox/guard/warden.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>

#include "sandbox/guard/guard.hpp"
#include "sys/error.hpp"

namespace devbox::sandbox {
namespace {

using sys::Descriptor;

constexpr int channel_number = 3;

void end_process(const Descriptor& process) {
  ::syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0);
}

void write_lines(sys::FieldWriter& out, const std::vector<std::string>& lines) {
  out.number(lines.size());
  for (const std::string& line : lines) out.text(line);
}

std::vector<std::string> read_lines(sys::FieldReader& in) {
  std::vector<std::string> lines;
  for (auto count = in.number(); count > 0; --count) {
    const std::string_view line = in.text();
    if (in.damaged) break;
    lines.emplace_back(line);
  }
  return lines;
}

/// Leaves devbox's terminal, descriptors and signals, so as to outlast it and hold nothing open.
void detach(int channel) {
  ::setsid();
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  ::dup3(channel, channel_number, O_CLOEXEC);
  ::close_range(channel_number + 1, UINT_MAX, 0);
  const Descriptor nowhere(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {0, 1, 2}) ::dup2(nowhere.get(), stream);
}

/// Keeps for the next run what a devbox that has died cannot be told. Each run appends two empty
/// fields and its lines, since several can die before the next one starts.
void leave_untold(const sys::Path& file, const std::vector<std::string>& lines) {
  if (lines.empty()) return;
  sys::FieldWriter out;
  write_lines(out.text("").text(""), lines);
  const Descriptor store =
      sys::open_at(AT_FDCWD, file, O_WRONLY | O_CREAT | O_APPEND, sys::Links::follow, 0600);
  if (!store || !sys::write_all(store.get(), out.bytes))
    sys::throw_errno("cannot write " + file.native());
}

std::vector<std::string> take_untold(const sys::Path& file) {
  const std::string bytes = read_own_file(file);
  ::unlink(file.c_str());
  std::vector<std::string> lines;
  for (sys::FieldReader in{bytes}; in.has_more() && in.text().empty() && in.text().empty();)
    std::ranges::move(read_lines(in), std::back_inserter(lines));
  return lines;
}

[[noreturn]] void serve(const FilePlan& plan, Link& link) {
  Guard guard(plan);
  const sys::Path untold = plan.state / "untold";
  auto order = link.receive();
  if (!order) {
    guard.abandon();
    leave_untold(untold, guard.report().take());
    ::_exit(0);
  }
  const auto inside = static_cast<pid_t>(order->number());
  const Descriptor sandbox = sys::watch_process(inside);
  guard.install(inside);

  std::vector<std::string> lines = take_untold(untold);
  for (std::string& line : guard.report().take()) lines.push_back(std::move(line));
  const bool told = link.reply([&](sys::FieldWriter& out) {
    write_lines(out, lines);
    out.text(guard.filter());
    for (const sys::Path& path : guard.secrets()) out.text(path.native());
  });
  if (!told) leave_untold(untold, lines);

  const auto tripwire = link.receive();
  try {
    guard.watch(tripwire ? tripwire->descriptors[0].get() : -1,
                std::array{channel_number, sandbox.get()});
  } catch (const std::exception& error) {
    guard.report().add("failures", "watch",
                       std::string("ended the sandbox, whose guard failed: ") + error.what());
  }
  // The first process of a pid namespace is the last to end.
  end_process(sandbox);
  for (pollfd ended{sandbox.get(), POLLIN, 0}; ::poll(&ended, 1, -1) < 0;) {
  }
  try {
    guard.finish();
  } catch (const std::exception& error) {
    guard.report().add("failures", "finish",
                       std::string("the file guard could not finish: ") + error.what() +
                           "; once that is mended, run devbox here again");
  }
  lines = guard.report().take();
  // A message to a devbox that is being killed can be sent and yet be lost, so it has to ask.
  if (!link.receive() || !link.reply([&](sys::FieldWriter& out) { write_lines(out, lines); }))
    leave_untold(untold, lines);
  // Freeing a large tree's index would only delay devbox.
  ::_exit(0);
}

[[noreturn]] void run_warden(const FilePlan& plan, int channel) noexcept {
  detach(channel);
  Link link(Descriptor(channel_number), SIZE_MAX);
  link.reply([&](sys::FieldWriter&) { serve(plan, link); });
  ::_exit(1);
}

}  // namespace

Warden::Warden(const FilePlan& plan) {
  auto [ours, theirs] = sys::make_socket_pair();
  const pid_t pid = sys::checked(::fork(), "cannot start the file guard");
  if (pid == 0) run_warden(plan, theirs.get());
  process_ = sys::Child(pid);
  link_.emplace(std::move(ours), SIZE_MAX,
                sys::Error("the file guard has died", "run devbox here again to finish its work"));
}

Warden::~Warden() {
  watchdog_.reset();
  link_.reset();
  if (process_) process_.wait();
}

std::vector<std::string> Warden::install(pid_t inside, const Listen& listen) {
  Received reader = link_->call(sys::FieldWriter().number(inside));
  std::vector<std::string> lines = read_lines(reader);
  const std::string_view filter = reader.text();
  const Descriptor tripwire = filter.empty() ? Descriptor() : listen(sys::memory_file(filter));
  while (reader.has_more()) secrets_.emplace_back(reader.text());
  const std::array given{tripwire.get()};
  if (!link_->send({}, std::span(given).first(tripwire ? 1 : 0))) {
    sys::throw_errno("cannot reach the file guard");
  }
  watchdog_.emplace(
      [this, sandbox = std::make_shared<Descriptor>(sys::watch_process(inside))](int stop) {
        std::array<pollfd, 2> sources{{{link_->descriptor(), POLLIN, 0}, {stop, POLLIN, 0}}};
        while (::poll(sources.data(), sources.size(), -1) < 0) {
        }
        if (sources[0].revents != 0) end_process(*sandbox);
      });
  return lines;
}

std::vector<std::string> Warden::finish() {
  Received reader = link_->call({});
  return read_lines(reader);
}

}  // namespace devbox::sandbox
