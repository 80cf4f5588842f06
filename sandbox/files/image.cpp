#include "sandbox/files/image.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "certs/trust.hpp"
#include "config/agents/setup.hpp"
#include "config/policy/capture.hpp"
#include "config/policy/settings.hpp"
#include "sandbox/files/channels.hpp"
#include "sandbox/files/system.hpp"
#include "sandbox/files/toolchains.hpp"
#include "sandbox/files/unpacked_image.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;
using Kind = Mount::Kind;

/// Has those of the host's programs whose own place is the image's now, and links to all in `bin`.
constexpr const char* host_directory = "/run/devbox/host";

bool is_system(const Path& path) {
  return std::ranges::any_of(
      system_directories, [&](const char* directory) { return sys::is_within(path, directory); });
}

/// Adds `mount` where the image's links lead its target, unless that is in the sandbox's own files.
void add_in_image(FilePlan& plan, const Image& image, Mount mount) {
  mount.target = image.resolve(mount.target);
  const auto holds_it = [&](const Mount& other) {
    return other.kind != Kind::seal && sys::is_within(mount.target, other.target);
  };
  if (std::ranges::none_of(plan.mounts, holds_it)) plan.mounts.push_back(std::move(mount));
}

Path host_loader() {
  Dl_info loader{};
  ::dladdr(std::bit_cast<void*>(::getauxval(AT_BASE)), &loader);
  return loader.dli_fname != nullptr ? loader.dli_fname : "";
}

/// Adds the libraries of the host's `program` that the image lacks, glibc itself if need be.
void add_libraries(Layout& layout, const Image& image, const Path& program) {
  const Path loader = host_loader();
  if (loader.empty()) return;
  const std::string listing =
      sys::capture({loader, {loader, "--list", program}}, std::chrono::seconds(30), 1 << 20).output;
  for (const std::string_view line : sys::split(listing, '\n')) {
    const std::size_t start = line.find('/');
    if (start == line.npos) continue;
    const Path library = line.substr(start, line.rfind(" (") - start);
    if (!is_system(library) || image.has(library)) continue;
    add_in_image(layout.plan(), image,
                 {Kind::read_only, library, sys::ResolvedPath::of(library).end});
  }
}

/// Makes the host's `program`, which is shown already unless it is the system's, work by its name.
void add_host_program(Layout& layout, const Image& image, const Path& program) {
  const auto route = layout.resolve(program);
  if (!route || sys::is_within_any(route->end, layout.plan().writable)) return;
  Path inside = route->end;
  if (is_system(inside)) {
    const Path package = package_around(inside);
    layout.plan().mounts.push_back({Kind::read_only, host_directory + package.native(), package});
    inside = host_directory + inside.native();
  }
  layout.plan().mounts.push_back(
      {Kind::link, Path(host_directory) / "bin" / program.filename(), inside});
  const std::string interpreter = interpreter_of(route->end);
  if (interpreter.empty()) return add_libraries(layout, image, route->end);
  const Path next = find_on_path(layout, interpreter);
  if (!image.has_program(interpreter) && !next.empty() && interpreter_of(next).empty())
    add_host_program(layout, image, next);
}

/// What the host's system gives to a hook or a server of the agent, and the image does not.
std::string lacking(Layout& layout, const Image& image, std::span<const Path> kept,
                    const std::vector<std::string>& words) {
  const auto is_lost = [&](const std::string& name) {
    const Path found = find_on_path(layout, name);
    return is_system(found) && sys::is_present(found) && !sys::is_within_any(found, kept) &&
           !image.has_program(name);
  };
  for (const std::string& word : words) {
    const bool is_first = &word == words.data();
    if ((is_first || word.starts_with('/')) && is_lost(word)) return word;
    if (!is_first) continue;
    const Path script = word.starts_with("~/") ? layout.locations().home / word.substr(2)
                                               : find_on_path(layout, word);
    if (is_system(script)) continue;
    if (std::string runner = interpreter_of(script); !runner.empty() && is_lost(runner))
      return runner;
  }
  return {};
}

void add_agent(Layout& layout, const Image& image, const config::AgentSetup& agent,
               std::span<const Path> kept, const FileRequest& request) {
  FilePlan& plan = layout.plan();
  const bool is_command = plan.program.filename() == agent.name;
  const Path program = is_command ? plan.program : find_on_path(layout, agent.name);
  if (!program.empty() && (is_command || request.shell)) {
    add_host_program(layout, image, program);
    if (is_command && is_system(program)) plan.program = Path(host_directory) / "bin" / agent.name;
  }
  for (const auto& reference : agent.references) {
    const std::string name = lacking(layout, image, kept, reference.words);
    if (name.empty()) continue;
    const auto report =
        reference.guards ? &config::UserSetup::blocking : &config::UserSetup::missing;
    (plan.user_setup.*report)(reference.what, "the image lacks " + name,
                              "add it to the image, or show the host's file with --ro");
  }
}

void choose_program(FilePlan& plan, const Image& image, const std::string& name) {
  if (sys::is_within(plan.program, host_directory)) return;
  if (image.path.empty() || image.has_program(name)) {
    plan.program = name;
  } else if (is_system(plan.program)) {
    plan.program.clear();
  }
}

void add_variables(Environment& inside, const Image& image, const config::Settings& settings,
                   const Environment& host) {
  std::string path = fmt::format("{}/bin:", host_directory);
  for (const Path& directory : settings.env.path) path += directory.native() + ':';
  path += image.environment.at("PATH");
  for (const Path directory : sys::split(inside["PATH"], ':')) {
    if (directory.is_absolute() && !is_system(directory)) path += ':' + directory.native();
  }
  for (const char* name : {"JAVA_HOME", "GOROOT", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION",
                           "RUSTUP_TOOLCHAIN", "LOCALE_ARCHIVE"}) {
    if (variable(inside, name) == variable(host, name)) inside.erase(name);
  }
  if (!image.has(variable(inside, "SHELL")))
    inside["SHELL"] = image.has("/bin/bash") ? "/bin/bash" : "/bin/sh";
  for (const auto& entry : image.environment) {
    // These have to be writable, and their defaults in the home are.
    if (entry.first != "CARGO_HOME" && entry.first != "GOPATH") inside.insert(entry);
  }
  inside["PATH"] = path;
}

std::string content_at(const FilePlan& plan, const Path& path) {
  const auto found = std::ranges::find(plan.mounts, path, &Mount::target);
  return found != plan.mounts.end() ? found->content : "";
}

/// They stand in place of whatever the image has there, unless the user has granted the host's.
void add_etc(FilePlan& plan, const Image& image, std::span<const Path> kept,
             const std::string& hosts) {
  const auto add = [&](const Path& path, const std::string& content) {
    if (!sys::is_within_any(path, kept))
      plan.mounts.push_back({Kind::file, path, {}, content, 0444});
  };
  add("/etc/hosts", hosts);
  add("/etc/resolv.conf", fmt::format("nameserver {}\n", config::capture::gateway));
  add("/etc/nsswitch.conf", plain_name_services);
  add("/etc/passwd",
      own_account(plan.workspace.locations.home) + image.read("/etc/passwd").value_or(""));
  add("/etc/group", own_group() + image.read("/etc/group").value_or(""));
}

void replace_trust_stores(FilePlan& plan, const Image& image) {
  const auto replace = [&](const Path& path, const Path& store) {
    if (image.has(path))
      add_in_image(plan, image, {Kind::file, path, {}, content_at(plan, store), 0444});
  };
  for (const char* path : certs::system_bundle_paths) replace(path, certs::bundle_path);
  const Path java = "/" / Path(variable(image.environment, "JAVA_HOME"));
  for (const Path& path : {Path("/etc/ssl/certs/java/cacerts"), Path("/etc/pki/java/cacerts"),
                           java / "lib/security/cacerts", java / "jre/lib/security/cacerts"}) {
    replace(path, certs::java_path);
  }
}

/// For a user whose own shell the image lacks. A script, since busybox acts on the name it is
/// given.
void add_shell(FilePlan& plan) {
  plan.program = Path(host_directory) / "shell";
  plan.mounts.push_back({Kind::file, plan.program, {}, "#!/bin/sh\nexec \"$SHELL\" \"$@\"\n"});
}

/// Of the host's system: what the user has granted, and an administrator's settings for the agent.
std::vector<Path> kept_paths(const FilePlan& plan, const config::Settings& settings) {
  std::vector<Path> kept = settings.fs.read;
  std::ranges::copy(plan.writable, std::back_inserter(kept));
  for (const std::string& path : settings.profile.system_paths) {
    if (path.starts_with("/etc/") && sys::is_present(path)) kept.emplace_back(path);
  }
  std::erase_if(kept, std::not_fn(is_system));
  return kept;
}

}  // namespace

void adapt_to_image(Layout& layout, const config::Settings& settings, const FileRequest& request) {
  const Image& image = *request.image;
  FilePlan& plan = layout.plan();
  std::vector<Mount>& mounts = plan.mounts;
  const std::vector<Path> kept = kept_paths(plan, settings);
  const std::string hosts = content_at(plan, sys::ResolvedPath::of("/etc/hosts").end);
  std::erase_if(mounts, [&](const Mount& mount) {
    return is_system(mount.target) && !sys::is_within_any(mount.target, kept) &&
           !sys::is_within(mount.target, layout.locations().real_home);
  });
  // The plan has no bind for what the system's own showed anyway.
  for (const Path& path : kept)
    mounts.push_back({Kind::read_only, path, sys::ResolvedPath::of(path).end});
  add_etc(plan, image, kept, hosts);
  if (settings.network.has_egress()) replace_trust_stores(plan, image);
  for (const auto& agent : settings.agents) add_agent(layout, image, *agent, kept, request);
  const std::string command = request.command.empty() ? "" : request.command.front();
  if (!command.empty()) choose_program(plan, image, command);
  if (plan.program.empty() && request.shell && command == variable(request.host, "SHELL"))
    add_shell(plan);

  // As in any plan, a parent comes before all below it, and the seals come last.
  const auto seals = std::ranges::stable_partition(
      mounts, [](const Mount& mount) { return mount.kind != Kind::seal; });
  std::ranges::stable_sort(mounts.begin(), seals.begin(), {}, &Mount::target);
  const auto repeats = std::ranges::unique(mounts.begin(), seals.begin(), {}, &Mount::target);
  mounts.erase(repeats.begin(), repeats.end());

  add_variables(plan.environment, image, settings, request.host);
  if (image.path.empty()) plan.notices.push_back("a launch will fetch the image " + settings.image);
}

}  // namespace devbox::sandbox
