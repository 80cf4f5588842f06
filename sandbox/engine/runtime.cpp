#include <fcntl.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <algorithm>

#include "certs/trust.hpp"
#include "sandbox/containers/names.hpp"
#include "sandbox/containers/paths.hpp"
#include "sandbox/engine/roles.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"

namespace devbox::sandbox::engine {
namespace {

using nlohmann::json;
using sys::Path;
using Words = std::vector<std::string>;

std::string read(const Path& path) {
  return sys::read_file(path, 64 << 20, sys::Links::follow).value_or("");
}

Path trust_file(const char* name) { return Path(containers::trust_directory) / name; }

Path value_of(const Words& words, std::string_view flag) {
  const auto found = std::ranges::find(words, flag);
  return words.end() - found > 1 ? found[1] : "";
}

std::optional<std::string> variable_of(const json& process, const std::string& name) {
  for (const std::string entry : process.value("env", json::array())) {
    if (entry.starts_with(name + "=")) return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

/// Here they reach no image that is built or committed. The container's own values win.
void add_variables(json& process) {
  const std::string lines = read(trust_file("variables"));
  for (const std::string_view line : sys::split(lines, '\n')) {
    if (!line.empty() && !variable_of(process, std::string(line.substr(0, line.find('=')))))
      process["env"].push_back(line);
  }
}

sys::Descriptor open_in_root(const json& spec, const Path& path, int flags) {
  const sys::Descriptor root = sys::open_at(AT_FDCWD, spec.at("root").at("path").get<std::string>(),
                                            O_PATH, sys::Links::follow);
  return sys::open_in_root(root.get(), path, flags);
}

json bind_of(const Path& source, const Path& target) {
  return {{"destination", target},
          {"type", "bind"},
          {"source", source},
          {"options", {"rbind", "ro", "nosuid", "nodev"}}};
}

void add_trust(json& spec, bool is_build) {
  add_variables(spec.at("process"));
  json& mounts = spec["mounts"];
  mounts.push_back(bind_of(containers::trust_directory, containers::trust_directory_in_container));
  // Java has no variable that it takes silently.
  if (const auto java = variable_of(spec["process"], "JAVA_HOME")) {
    for (const char* name : {"lib/security/cacerts", "jre/lib/security/cacerts"}) {
      if (open_in_root(spec, Path(*java) / name, O_RDONLY))
        mounts.push_back(bind_of(trust_file("cacerts"), Path(*java) / name));
    }
  }
  // For programs that clear their environment. A mount would fail each update of these files.
  if (is_build) return;
  const std::string authority = read(trust_file("ca.pem"));
  for (const char* path : certs::system_bundle_paths) {
    const sys::Descriptor bundle = open_in_root(spec, path, O_RDWR | O_APPEND);
    const auto content = bundle ? sys::read_all(bundle.get(), 16 << 20) : std::nullopt;
    if (content && content->find(authority) == std::string::npos)
      std::ignore = sys::write_all(bundle.get(), "\n" + authority);
  }
}

/// The kernel mounts no sysfs where none is in sight, so a container gets the sandbox's /sys.
void replace_sysfs(json& mounts) {
  const auto is_below = [](const json& mount) {
    return sys::is_within(mount.at("destination").get<std::string>(), "/sys") &&
           mount.value("type", "") != "bind";
  };
  mounts.erase(std::remove_if(mounts.begin(), mounts.end(), is_below), mounts.end());
  mounts.insert(mounts.begin(), bind_of("/sys", "/sys"));
}

/// podman's own monitor is the parent, except for a step of a build.
void prepare_container(json& spec) {
  const sys::Descriptor parent =
      sys::open_at(AT_FDCWD, fmt::format("/proc/{}/cmdline", ::getppid()), 0, sys::Links::follow);
  const std::string line = sys::read_all(parent.get(), SIZE_MAX).value_or("");
  const std::string name(containers::container_of_monitor(sys::split(line, '\0')));
  replace_sysfs(spec.at("mounts"));
  if (sys::is_present(trust_file("ca.pem"))) add_trust(spec, name.empty());
  for (const json& space : spec.at("linux").at("namespaces")) {
    const std::string path = space.value("path", "");
    if (space.at("type") == "network" && path.starts_with(containers::state_directory) &&
        !name.empty()) {
      link_container(path, name);
    }
  }
}

void edit(const Path& file, void (*change)(json&)) {
  json document = json::parse(read(file));
  change(document);
  sys::replace_file(file, document.dump(), 0644, sys::Links::follow);
}

}  // namespace

void wrap_runtime(const Words& arguments) {
  if (const Path bundle = value_of(arguments, "--bundle"); !bundle.empty())
    edit(bundle / "config.json", prepare_container);
  if (const Path process = value_of(arguments, "--process"); !process.empty())
    edit(process, add_variables);
  if (const Path container = value_of(arguments, "start"); !container.empty())
    schedule_health_checks(container);
  std::string crun = Path(containers::programs_directory) / "crun";
  // crun runs a copy of itself, which would not find a library that lies beside the original.
  const Path libraries = sys::ResolvedPath::of(crun).end.parent_path().parent_path() / "lib";
  if (sys::is_present(libraries / "libcrun.so.0"))
    ::setenv("LD_LIBRARY_PATH", libraries.c_str(), 1);
  std::vector<char*> words{crun.data()};
  for (const std::string& word : arguments) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  ::execv(words[0], words.data());
  sys::throw_errno("cannot start crun");
}

}  // namespace devbox::sandbox::engine
