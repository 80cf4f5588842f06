#include "sandbox/guard/warden.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>

#include "sandbox/guard/fields.hpp"
#include "sandbox/guard/guard.hpp"
#include "sys/error.hpp"
#include "sys/message.hpp"

namespace devbox::sandbox {
namespace {

using sys::Descriptor;

constexpr int channel_number = 3;

Descriptor open_process(pid_t pid) {
  return Descriptor(
      static_cast<int>(sys::checked(::syscall(SYS_pidfd_open, pid, 0), "cannot find the sandbox")));
}

void end_process(const Descriptor& process) {
  ::syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0);
}

/// The warden's messages start with a failure's cause and remedy, which are empty if all is well.
FieldWriter with_lines(const std::vector<std::string>& lines) {
  FieldWriter message;
  message.text("").text("").number(lines.size());
  for (const std::string& line : lines) message.text(line);
  return message;
}

std::vector<std::string> read_lines(FieldReader& reader) {
  const std::string cause(reader.text());
  const std::string remedy(reader.text());
  if (!cause.empty()) throw sys::Error(cause, remedy);
  std::vector<std::string> lines(reader.number());
  for (std::string& line : lines) line = reader.text();
  return lines;
}

bool send(const FieldWriter& message) {
  const Descriptor file = sys::memory_file(message.bytes);
  return sys::send_message(channel_number, "m", std::array{file.get()});
}

std::string receive(int channel) {
  std::array<char, 1> mark{};
  std::array<int, 1> given{};
  // A warden that ends with a message unread resets the connection, ahead of its last words.
  while (sys::receive_message(channel, mark, given) < 0 && errno == ECONNRESET) {
  }
  auto bytes = sys::read_all(Descriptor(given[0]).get(), SSIZE_MAX);
  if (!bytes)
    throw sys::Error("the file guard has died", "run devbox here again to finish its work");
  return std::move(*bytes);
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

/// What a warden could not tell a devbox that had died.
std::vector<std::string> take_untold(const sys::Path& file) {
  const std::string bytes = read_own_file(file);
  ::unlink(file.c_str());
  FieldReader reader{bytes};
  return read_lines(reader);
}

void serve(const FilePlan& plan) {
  Guard guard(plan);
  const sys::Path untold = plan.state / "untold";
  const auto tell = [&](const FieldWriter& message, const std::vector<std::string>& lines) {
    if (!send(message) && !lines.empty()) write_own_file(untold, with_lines(lines).bytes);
  };
  std::array<char, 16> number{};
  if (sys::receive_message(channel_number, number) <= 0) {
    guard.abandon();
    const auto lines = guard.report().take();
    if (!lines.empty()) write_own_file(untold, with_lines(lines).bytes);
    ::_exit(0);
  }
  const auto inside = static_cast<pid_t>(FieldReader::parse({number.data(), number.size()}));
  const Descriptor sandbox = open_process(inside);
  guard.install(inside);

  std::vector<std::string> lines = take_untold(untold);
  for (std::string& line : guard.report().take()) lines.push_back(std::move(line));
  FieldWriter ready = with_lines(lines);
  ready.text(guard.filter());
  for (const sys::Path& path : guard.secrets()) ready.text(path.native());
  tell(ready, lines);

  std::array<int, 1> given{};
  sys::receive_message(channel_number, number, given);
  const Descriptor tripwire(given[0]);
  try {
    guard.watch(tripwire.get(), std::array{channel_number, sandbox.get()});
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
  const bool asked = sys::receive_message(channel_number, number) > 0;
  if (asked) tell(with_lines(lines), lines);
  if (!asked && !lines.empty()) write_own_file(untold, with_lines(lines).bytes);
  // Freeing a large tree's index would only delay devbox.
  ::_exit(0);
}

[[noreturn]] void run_warden(const FilePlan& plan, int channel) noexcept {
  detach(channel);
  try {
    serve(plan);
  } catch (const sys::Error& error) {
    send(FieldWriter().text(error.what()).text(error.remedy()));
  } catch (const std::exception& error) {
    send(FieldWriter().text(error.what()));
  }
  ::_exit(1);
}

}  // namespace

Warden::Warden(const FilePlan& plan) {
  auto [ours, theirs] = sys::make_socket_pair();
  const pid_t pid = sys::checked(::fork(), "cannot start the file guard");
  if (pid == 0) run_warden(plan, theirs.get());
  process_ = sys::Child(pid);
  channel_ = std::move(ours);
}

Warden::~Warden() {
  watchdog_.reset();
  channel_.reset();
  if (process_) process_.wait();
}

std::vector<std::string> Warden::install(pid_t inside, const Listen& listen) {
  // If this fails, the warden has left the reason.
  std::ignore = sys::send_message(channel_.get(), std::to_string(inside));
  const std::string bytes = receive(channel_.get());
  FieldReader reader{bytes};
  std::vector<std::string> lines = read_lines(reader);
  const std::string_view filter = reader.text();
  const Descriptor tripwire = filter.empty() ? Descriptor() : listen(sys::memory_file(filter));
  while (reader.has_more()) secrets_.emplace_back(reader.text());
  const std::array given{tripwire.get()};
  if (!sys::send_message(channel_.get(), "w", std::span(given).first(tripwire ? 1 : 0))) {
    sys::throw_errno("cannot reach the file guard");
  }
  watchdog_.emplace([this, sandbox = std::make_shared<Descriptor>(open_process(inside))](int stop) {
    std::array<pollfd, 2> sources{{{channel_.get(), POLLIN, 0}, {stop, POLLIN, 0}}};
    while (::poll(sources.data(), sources.size(), -1) < 0) {
    }
    if (sources[0].revents != 0) end_process(*sandbox);
  });
  return lines;
}

std::vector<std::string> Warden::finish() {
  std::ignore = sys::send_message(channel_.get(), "f");
  const std::string bytes = receive(channel_.get());
  FieldReader reader{bytes};
  return read_lines(reader);
}

}  // namespace devbox::sandbox
