#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "certs/authority.hpp"
#include "certs/roots.hpp"
#include "cli/command.hpp"
#include "cli/doctor/check.hpp"
#include "cli/log_selection.hpp"
#include "proxy/credentials/scan/literals.hpp"
#include "runtime/control/socket.hpp"
#include "runtime/files/view_process.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/secrets/credentials.hpp"
#include "sandbox/channels/channels.hpp"
#include "sandbox/files/channels.hpp"
#include "sandbox/files/home.hpp"
#include "sandbox/helper.hpp"
#include "sandbox/helper_process.hpp"
#include "sandbox/step.hpp"
#include "sys/forked_child.hpp"
#include "sys/kernel_setting.hpp"
#include "sys/tree.hpp"

namespace devbox::cli {
namespace {

using sys::kernel_setting;
using Status = Check::Status;

Check check_apparmor(bool namespaces_work) {
  if (kernel_setting("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") != "1") {
    return {"AppArmor", Status::ok, "does not restrict user namespaces"};
  }
  if (namespaces_work) return {"AppArmor", Status::ok, "allows devbox its user namespaces"};
  const sandbox::StepError error(sandbox::Step::namespaces, "restricts user namespaces");
  return {"AppArmor", Status::failed, error.what(), error.remedy()};
}

Check check_selinux(bool namespaces_work) {
  if (kernel_setting("/sys/fs/selinux/enforce") != "1") {
    return {"SELinux", Status::ok, "not enforcing"};
  }
  if (namespaces_work) return {"SELinux", Status::ok, "enforcing, and allows user namespaces"};
  return {"SELinux", Status::warning, "enforcing, and may be what refuses user namespaces",
          "look for denials: sudo ausearch -m avc -ts recent"};
}

/// Mounts an overlay as `--fork` does, in namespaces that end with the calling process.
void try_overlay() {
  const uid_t user = ::geteuid();
  const gid_t group = ::getegid();
  sys::checked(::unshare(CLONE_NEWUSER | CLONE_NEWNS), "unshare");
  sandbox::become_namespace_root(user, group);
  sys::checked(::mount("tmpfs", "/dev", "tmpfs", 0, nullptr), "mount");
  sys::checked(::chdir("/dev"), "chdir");
  for (const char* name : {"lower", "upper", "work"}) ::mkdir(name, 0700);
  sys::checked(::mount("overlay", "lower", "overlay", 0,
                       "userxattr,lowerdir=lower,upperdir=upper,workdir=work"),
               "mount");
}

Check check_overlay() try {
  sys::ForkedChild({"devbox-doctor", "the trial of an overlay"}, try_overlay).join();
  return {"overlay", Status::ok, "mounts in a user namespace"};
} catch (const sys::Error&) {
  return {"overlay", Status::warning, "does not mount in a user namespace, so --fork will fail",
          "use Linux 5.11 or newer, and: sudo modprobe overlay"};
}

/// Mounts the view of an empty directory as a launch does.
void try_view() {
  const sys::Path directory =
      std::filesystem::temp_directory_path() / ("devbox-" + config::new_run_id());
  const std::unique_ptr<const sys::Path, void (*)(const sys::Path*)> cleanup(
      &directory, [](const sys::Path* path) { sys::remove_tree(*path); });
  sys::make_private_directories(directory / "project");
  workspace::Plan plan{.state = std::filesystem::canonical(directory), .profile = "default"};
  plan.locations.state = plan.state;
  plan.locations.project_state = plan.state;
  plan.locations.project = plan.state / "project";
  plan.grants = {{plan.locations.project, true}};
  sandbox::Helper helper({}, {});
  const sys::Descriptor mounts = helper.mount_namespace();
  runtime::LeakGuardFeed feed(plan.locations);
  runtime::ViewProcess view(plan, {}, mounts.get(), feed, [] {}, [] {});
  view.catch_up();
  view.finish();
}

Check check_fuse(bool namespaces_work) try {
  if (!namespaces_work) return {"fuse", Status::skipped, "not reached"};
  try_view();
  return {"fuse", Status::ok, "the view mounts, and its server runs confined"};
} catch (const sys::Error& error) {
  return {"fuse", Status::failed, error.what(), error.remedy()};
}

Check check_tiocsti() {
  if (kernel_setting("/proc/sys/dev/tty/legacy_tiocsti") == "0") {
    return {"legacy_tiocsti", Status::ok, "off"};
  }
  return {"legacy_tiocsti", Status::ok, "on; the sandbox has its own pty, and seccomp refuses it"};
}

/// What a launch keeps in the state directory.
void try_state(const config::Locations& locations, const sandbox::FilePlan& files) {
  sandbox::PrivateHome(files.home, files.home_entries).finish();

  const std::string run = config::new_run_id();
  sys::EventLoop loop;
  const runtime::ControlServer control(loop, locations, run);
  const sys::Path logs = runtime::log_directory(locations);
  sys::make_private_directories(logs);
  sys::make_private_directories(locations.project_state / "held" / files.workspace.profile);
  sys::replace_file(logs / run, run, 0600, sys::Links::follow);
  std::filesystem::remove(logs / run);
}

/// The steps of a launch that depend on the settings.
void try_settings(const runtime::RunPlan& plan) {
  const certs::Authority authority;
  const certs::Roots roots(plan.settings.network.upstream.ca_files);
  sandbox::FilePlan files = runtime::plan_run_files(plan, {});
  config::make_project_state(plan.locations);
  const runtime::RunCredentials credentials(plan.settings, plan.locations, files);
  try_state(plan.locations, files);

  const sys::Path root = plan.locations.project_state / "doctor";
  std::filesystem::remove_all(root);
  sys::make_private_directories(root / sys::Path(sandbox::channel_directory).relative_path());
  runtime::choose_backend(plan)->check(runtime::plan_sandbox(plan, files), root);
  sys::EventLoop loop;
  const sandbox::Channels channels(loop, plan.settings, files.writable, root);
  std::filesystem::remove_all(root);
}

Check check_config() {
  try {
    const auto locations = config::Locations::discover();
    const config::Request request{.command = {"true"}};
    const runtime::RunPlan plan(locations, request, config::load_settings(locations, request));
    if (sys::is_within(locations.real_home, locations.project)) {
      return {"config", Status::warning, "valid, but this directory cannot be a project",
              "run commands from a project's directory"};
    }
    try_settings(plan);
    return {"config", Status::ok,
            fmt::format("mode {} in {}", name(plan.settings.network.mode),
                        config::display_path(locations.project, locations))};
  } catch (const sys::Error& error) {
    return {"config", Status::failed, error.what(), error.remedy()};
  }
}

Check check_leak_guard() {
  try {
    const proxy::credentials::Literals probe({"probe"});
    return {"leak guard", Status::ok, "its matcher loads"};
  } catch (const sys::Error& error) {
    return {"leak guard", Status::warning,
            fmt::format("runs with a secret get a 503 for each request: {}", error.what()),
            error.remedy()};
  }
}

}  // namespace

std::vector<Check> check_host(bool namespaces_work) {
  return {check_apparmor(namespaces_work),
          check_selinux(namespaces_work),
          check_fuse(namespaces_work),
          check_overlay(),
          check_tiocsti(),
          check_leak_guard(),
          check_config()};
}

}  // namespace devbox::cli
