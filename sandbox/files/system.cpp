#include "sandbox/files/system.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/policy/capture.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;
using Kind = Mount::Kind;

std::string read_etc(const char* path) {
  if (::access(path, R_OK) != 0) return {};
  return sys::read_file(path, 64 << 20, sys::Links::follow).value_or("");
}

/// Other name services talk to daemons that are out of reach, or end the search before DNS.
void adapt_name_services(Layout& layout) {
  const std::string services = read_etc("/etc/nsswitch.conf");
  for (const std::string_view line : sys::split(services, '\n')) {
    if (!line.starts_with("hosts:") || sys::trim(line.substr(6)) == "files dns") continue;
    layout.provide("/etc/nsswitch.conf", plain_name_services);
  }
  layout.provide("/etc/resolv.conf", fmt::format("nameserver {}\n", config::capture::gateway));
}

/// The fields of the line for `id` in a file like /etc/passwd.
std::vector<std::string_view> find_account(std::string_view file, unsigned id) {
  const std::string mark = fmt::format(":{}:", id);
  for (const std::string_view line : sys::split(file, '\n')) {
    if (line.find(mark) == std::string_view::npos) continue;
    auto fields = sys::split(line, ':');
    if (sys::parse_number(fields[2]) == id) return fields;
  }
  return {};
}

/// An account from a directory service is unknown inside, and ssh takes the home from the account.
void adapt_account(Layout& layout) {
  const Path& home = layout.locations().home;
  const std::string users = read_etc("/etc/passwd");
  const auto user = find_account(users, ::getuid());
  if (user.size() < 6 || user[5] != home.native())
    layout.provide("/etc/passwd", own_account(home) + users);
  if (user.empty()) layout.provide("/etc/group", own_group() + read_etc("/etc/group"));
}

/// The kernel's settings ask for root's uid and no capability, and `core_pattern` names a program
/// that runs on the host. Other users get no such mounts, which keep a nested /proc from mounting.
void protect_kernel_settings(Layout& layout) {
  struct stat status{};
  if (::stat("/proc/sys", &status) != 0 || status.st_uid != ::geteuid()) return;
  for (const Path& entry : sys::children_of("/proc")) {
    if (sys::parse_number(entry.filename().native()) || ::lstat(entry.c_str(), &status) != 0)
      continue;
    if (S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && (status.st_mode & S_IWUSR) != 0)) {
      layout.add({Kind::read_only, entry, entry});
    }
  }
}

}  // namespace

std::string own_account(const Path& home) {
  const passwd* account = ::getpwuid(::getuid());
  return fmt::format("{}:x:{}:{}::{}:/bin/sh\n", account != nullptr ? account->pw_name : "user",
                     ::getuid(), ::getgid(), home.native());
}

std::string own_group() {
  const group* primary = ::getgrgid(::getgid());
  return fmt::format("{}:x:{}:\n", primary != nullptr ? primary->gr_name : "user", ::getgid());
}

Path runtime_directory() { return fmt::format("/run/user/{}", ::getuid()); }

void add_system(Layout& layout) {
  layout.add({Kind::processes, "/proc"});
  protect_kernel_settings(layout);
  layout.add({Kind::devices, "/dev"});
  layout.add({.kind = Kind::scratch, .target = "/tmp", .mode = 01777});
  layout.add({.kind = Kind::scratch, .target = "/var/tmp", .mode = 01777});
  layout.add({Kind::scratch, "/run"});
  layout.add({Kind::link, "/var/run", "../run"});
  // The PostgreSQL of Debian, Fedora and Arch puts its socket there, and does not make it.
  layout.add({Kind::directory, "/run/postgresql"});
  layout.add({.kind = Kind::directory, .target = runtime_directory(), .mode = 0700});
  const auto show = [&](const char* path) {
    if (!sys::is_present(path)) return;
    const sys::ResolvedPath route = sys::ResolvedPath::of(path);
    layout.add_links(route);
    layout.add({Kind::read_only, route.end, route.end});
  };
  for (const char* path : system_directories) show(path);
  show("/sys/devices/system/cpu");
}

void adapt_etc(Layout& layout) {
  adapt_name_services(layout);
  adapt_account(layout);
  // Root's files belong to nobody inside, and ssh refuses to include such a file.
  const Path ssh_includes = "/etc/ssh/ssh_config.d";
  if (!sys::children_of(ssh_includes).empty())
    layout.add_sealed(sys::ResolvedPath::of(ssh_includes).end);
}

}  // namespace devbox::sandbox
