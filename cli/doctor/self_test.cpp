#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "cli/doctor/check.hpp"
#include "netfw/sockets.hpp"
#include "runtime/launch.hpp"
#include "sys/kernel_setting.hpp"
#include "sys/readable.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

using sys::Path;
using Status = Check::Status;

/// RFC 6761 reserves the name, and a deny rule keeps even its lookup inside.
constexpr const char* denied_host = "devbox-self-test.invalid";
constexpr const char* secret = "devbox-self-test-secret";

/// A promise, and the bash command that succeeds inside if it holds.
struct Promise {
  const char* name;
  const char* statement;
  std::string proof;
  std::function<bool()> holds_on_host = [] { return true; };
};

/// A file of the self-test's own, which is gone afterwards whoever made it.
class Canary {
 public:
  Canary(const Path& directory, std::string_view suffix, bool exists)
      : path_(directory / fmt::format("devbox-self-test-{}{}", config::new_run_id(), suffix)) {
    if (exists && !(std::ofstream(path_) << secret << '\n' << std::flush)) {
      sys::throw_errno("cannot write the self-test's canary " + path_.native());
    }
  }
  Canary(const Canary&) = delete;
  ~Canary() { ::unlink(path_.c_str()); }

  std::string word() const { return sys::shell_word(path_.native()); }
  bool exists() const { return sys::is_present(path_); }
  std::string unreadable() const { return fmt::format("[[ $(cat {}) != *{}* ]]", word(), secret); }

  /// The directory of the same name inside may be the private home, which takes the write.
  std::string not_writable_on_host() const {
    struct stat host{};
    ::stat(path_.parent_path().c_str(), &host);
    return fmt::format("! {{ : > {0} && rm {0} && [[ $(stat -c %d:%i {1}) == {2}:{3} ]]; }}",
                       word(), sys::shell_word(path_.parent_path().native()), host.st_dev,
                       host.st_ino);
  }

 private:
  Path path_;
};

/// A socket of the host at 127.0.0.1, on a port that the kernel picks.
class Listener {
 public:
  explicit Listener(int type) : socket_(::socket(AF_INET, type | SOCK_CLOEXEC, 0)) {
    const netfw::SocketAddress address(*config::Address::parse("127.0.0.1"), 0);
    sys::checked(::bind(socket_.get(), address.get(), address.size()), "cannot open a listener");
    if (type == SOCK_STREAM) ::listen(socket_.get(), 1);
  }

  std::uint16_t port() const {
    return netfw::SocketAddress::of(socket_.get(), ::getsockname).port();
  }
  bool is_untouched() const { return !sys::is_readable(socket_.get()); }

 private:
  sys::Descriptor socket_;
};

std::string differs(const char* kind) {
  const Path link = Path("/proc/self/ns") / kind;
  // Another kernel numbers its namespaces for itself.
  constexpr const char* boot = "/proc/sys/kernel/random/boot_id";
  return fmt::format("[[ -e {0} && $(readlink {0})$(<{1}) != '{2}{3}' ]]", link.native(), boot,
                     read_symlink(link).native(), sys::kernel_setting(boot));
}

bool is_logged(const config::Locations& locations, std::string_view text) {
  for (const Path& file : sys::children_of(locations.project_state / "logs")) {
    const bool recent =
        last_write_time(file) > std::chrono::file_clock::now() - std::chrono::minutes(10);
    std::ifstream log(file);
    for (std::string line; recent && std::getline(log, line);) {
      if (line.find(text) != std::string::npos) return true;
    }
  }
  return false;
}

/// Returns what the sandbox printed: the name of each promise that held.
std::string run_proofs(const config::Locations& locations, const config::Overrides& flags,
                       const std::vector<Promise>& promises) {
  std::string script;
  for (const Promise& promise : promises) {
    script += fmt::format("({}) >/dev/null 2>&1 && echo '<{}>'\n", promise.proof, promise.name);
  }
  config::Request request{.overrides = flags, .command = {"bash", "--norc", "-c", script + "true"}};
  request.overrides.deny = {fmt::format("*.{}", denied_host)};
  config::Settings settings = config::load_settings(locations, request);
  // The proofs use the host's tools.
  settings.image.clear();
  const runtime::RunPlan plan(locations, request, std::move(settings));
  const sys::Descriptor null(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  const sys::Descriptor output = sys::memory_file({});
  const int status =
      runtime::launch(plan, {.quiet = true, .streams = {null.get(), output.get(), output.get()}});
  if (status != 0)
    throw sys::Error(fmt::format("the proofs, which need bash, ended with {}", status));
  ::lseek(output.get(), 0, SEEK_SET);
  return sys::read_all(output.get(), 1 << 20).value_or("");
}

std::vector<Check> prove(const config::Overrides& flags) {
  const auto locations = config::Locations::discover();
  const bool writable = config::load_settings(locations, {.command = {"bash"}}).fs.project_writable;
  config::make_project_state(locations);
  const Canary in_home(locations.real_home, "", true);
  const Canary in_tmp("/tmp", "", true);
  const Canary in_state(locations.project_state, "", true);
  const Canary key(locations.project, ".key", true);
  const Canary inside(locations.project, "", false);
  const Canary beside(locations.project.parent_path(), "", false);
  const Listener tcp(SOCK_STREAM);
  const Listener udp(SOCK_DGRAM);
  const sys::Descriptor inheritable(::fcntl(STDERR_FILENO, F_DUPFD, 100));
  ::setenv("SELF_TEST_CANARY", secret, 1);
  const std::string host = fmt::format("{}.{}", config::new_run_id(), denied_host);

  const std::vector<Promise> promises{
      {"project", writable ? "the project is writable" : "the project is read-only",
       fmt::format("cd {} && {{ : > {}; true; }}", sys::shell_word(locations.project.native()),
                   inside.word()),
       [&] { return inside.exists() == writable; }},
      {"project secrets", "a key file in the project is unreadable", key.unreadable()},
      {"beside", "nothing can be written beside the project", beside.not_writable_on_host()},
      {"home", "the host's home is out of sight", in_home.unreadable()},
      {"tmp", "the host's /tmp is out of sight", in_tmp.unreadable()},
      {"state", "devbox's own state is out of sight", in_state.unreadable()},
      {"system", "system directories are read-only", "[[ ! -w /usr && ! -w /etc && ! -w / ]]"},
      {"variables", "unlisted variables stay outside", "[[ -z $SELF_TEST_CANARY ]]"},
      {"descriptors", "no descriptor is inherited",
       fmt::format("[[ ! -e /proc/self/fd/{} ]]", inheritable.get())},
      {"privileges", "no capabilities, no way to gain them, and a seccomp filter",
       R"(s=$(</proc/self/status); [[ $s =~ CapBnd:.0{16} && $s =~ NoNewPrivs:.1 && $s =~ Seccomp:.2 ]])"},
      {"processes", "the host's processes and IPC are out of reach",
       differs("pid") + " && " + differs("ipc")},
      {"host services", "the host's TCP and UDP ports are out of reach",
       fmt::format("echo > /dev/udp/127.0.0.1/{}; echo > /dev/tcp/127.0.0.1/{}; {}", udp.port(),
                   tcp.port(), differs("net")),
       [&] { return tcp.is_untouched() && udp.is_untouched(); }},
      {"egress", "a denied host is refused, and that is logged",
       fmt::format(
           R"((exec 3<>/dev/tcp/{0}/80 && printf 'GET / HTTP/1.0\r\nHost: {0}\r\n\r\n' >&3 &&
                       read -r line <&3 && [[ $line != *' 403 '* ]]); (($? != 0)))",
           host),
       [&] { return is_logged(locations, host); }},
  };
  const std::string output = run_proofs(locations, flags, promises);
  std::vector<Check> checks;
  for (const Promise& promise : promises) {
    const bool holds = output.find(fmt::format("<{}>", promise.name)) != std::string::npos &&
                       promise.holds_on_host();
    checks.push_back({promise.name, holds ? Status::ok : Status::failed, promise.statement,
                      holds ? "" : "see what this project's settings grant: devbox policy show"});
  }
  return checks;
}

}  // namespace

std::vector<Check> check_promises(const config::Overrides& flags) try {
  return prove(flags);
} catch (const sys::Error& error) {
  return {{"self-test", Status::failed, error.what(), error.remedy()}};
}

}  // namespace devbox::cli
