#include "sandbox/files/containers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "certs/trust.hpp"
#include "config/policy/settings.hpp"
#include "netfw/plan.hpp"
#include "sandbox/containers/network.hpp"
#include "sandbox/containers/paths.hpp"
#include "sandbox/containers/programs.hpp"
#include "sandbox/files/channels.hpp"
#include "sandbox/files/toolchains.hpp"
#include "sys/error.hpp"

namespace devbox::sandbox {
namespace {

using namespace containers;
using sys::Path;
using Kind = Mount::Kind;

// The sandbox has no cgroups, keyrings, netfilter or systemd to give.
constexpr std::string_view engine_settings = R"([containers]
cgroups = "disabled"
keyring = false
label = false
netns = "bridge"
http_proxy = false
log_driver = "k8s-file"
default_sysctls = ["net.ipv4.ip_unprivileged_port_start=0"]
host_containers_internal_ip = "{own_address}"
[network]
network_backend = "netavark"
firewall_driver = "none"
network_config_dir = "{state}/networks"
default_rootless_network_cmd = "pasta"
pasta_options = ["{pasta}"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
runtime = "crun"
conmon_path = ["{programs}/conmon"]
helper_binaries_dir = ["{state}/bin"]
image_copy_tmp_dir = "{run}/tmp"
[engine.runtimes]
crun = ["{runtime}"]
)";

constexpr std::string_view storage_settings = R"([storage]
driver = "overlay"
runroot = "{state}/storage"
graphroot = "{run}/storage"
rootless_storage_path = "{run}/storage"
imagestore = "{images}"
[storage.options.overlay]
ignore_chown_errors = "{single}"
)";

void refuse_conflicts(const config::Settings& settings) {
  const auto refuse = [](const char* other, const char* remedy) {
    throw sys::Error(fmt::format("--with containers does not work {}", other), remedy);
  };
  if (settings.has_feature("docker"))
    refuse("beside --with docker", "choose the private engine or the host's");
  if (settings.strict_sockets) refuse("with \"strict_sockets\", which bars mounts", "drop one");
  if (!settings.image.empty())
    refuse("with --image, which hides podman", "drop one; --image none gives the host's files");
  if (::geteuid() == 0) refuse("for root", "run devbox as another user");
}

void add_programs(Layout& layout) {
  const auto on_path = [&](const std::string& name) { return add_program(layout, name); };
  for (const auto& [name, path] : find_programs(on_path)) {
    layout.add({Kind::link, Path(programs_directory) / name, on_path(path)});
  }
  layout.add({Kind::read_only, engine_program, std::filesystem::read_symlink("/proc/self/exe")});
  layout.add({Kind::link, runtime_program, engine_program});
  // The one directory of ~/.docker that holds programs and no secret.
  const Path plugins = layout.locations().real_home / ".docker/cli-plugins";
  if (const auto route = layout.resolve(plugins))
    layout.add({Kind::read_only, plugins, route->end});
  if (!on_path("docker").empty()) return;
  const Path clients = Path(programs_directory).replace_filename("clients");
  layout.add({Kind::link, clients / "docker", Path(programs_directory) / "podman"});
  layout.plan().environment["PATH"] += ":" + clients.native();
}

void add_settings(Layout& layout, bool single) {
  using fmt::arg;
  const Path directory = Path(engine_home) / ".config/containers";
  layout.provide(
      directory / "containers.conf",
      fmt::format(engine_settings, arg("own_address", netfw::own_address),
                  arg("state", state_directory), arg("run", run_directory),
                  arg("pasta", fmt::format("{}", fmt::join(pasta_options("tap0"), "\", \""))),
                  arg("programs", programs_directory), arg("runtime", runtime_program)));
  layout.provide(
      directory / "storage.conf",
      fmt::format(storage_settings, arg("state", state_directory), arg("run", run_directory),
                  arg("images", images_directory), arg("single", single)));
  // The machine's own mirrors and signature rules stand.
  for (const auto& [name, content] :
       {std::pair{"policy.json", R"({"default": [{"type": "insecureAcceptAnything"}]})"},
        {"registries.conf", R"(unqualified-search-registries = ["docker.io"])"}}) {
    if (!sys::is_present(Path("/etc/containers") / name)) layout.provide(directory / name, content);
  }
}

/// The sandbox's variables that name a trust store name its copy in a container.
void add_trust(Layout& layout, const FileRequest& request) {
  const Path inside = trust_directory_in_container;
  const Path directory = trust_directory;
  std::string variables;
  for (const Path path : {certs::bundle_path, certs::authority_path, certs::java_path}) {
    layout.provide(directory / path.filename(),
                   std::ranges::find(request.files, path, &ProvidedFile::path)->content);
    for (const auto& [name, value] : request.variables) {
      if (value == path)
        variables += fmt::format("{}={}\n", name, (inside / path.filename()).native());
    }
  }
  // These two use GnuTLS, which reads no variable.
  const std::string bundle = inside / "ca-bundle.pem";
  layout.provide(directory / "apt.conf", fmt::format("Acquire::https::CaInfo \"{}\";\n", bundle));
  layout.provide(directory / "wgetrc", fmt::format("ca_certificate = {}\n", bundle));
  layout.provide(directory / "variables",
                 fmt::format("{0}APT_CONFIG={1}/apt.conf\nSYSTEM_WGETRC={1}/wgetrc\n", variables,
                             inside.native()));
}

void note_user_setup(Layout& layout, const Environment& host, bool single) {
  config::UserSetup& setup = layout.plan().user_setup;
  if (single) {
    setup.missing("switching users in a container", "you have no subordinate ids",
                  SubordinateIds::remedy);
  }
  const Path moved = variable(host, "DOCKER_CONFIG");
  const Path file =
      (moved.is_absolute() ? moved : layout.locations().home / ".docker") / "config.json";
  const auto text = ::access(file.c_str(), R_OK) == 0
                        ? sys::read_file(file, 16 << 20, sys::Links::follow)
                        : std::nullopt;
  if (text && (text->find("\"auth\"") != text->npos || text->find("\"cred") != text->npos)) {
    setup.missing("the registry logins of " + config::display_path(file, layout.locations()),
                  "they could push images",
                  "run docker login inside, with a token that only pulls or with the stand-in of "
                  "a secret");
  }
}

void add_engine(Layout& layout, const config::Settings& settings, const FileRequest& request) {
  refuse_conflicts(settings);
  FilePlan& plan = layout.plan();
  const bool single = !SubordinateIds::find(plan.writable);
  add_programs(layout);
  add_settings(layout, single);
  if (settings.network.has_egress()) add_trust(layout, request);
  note_user_setup(layout, request.host, single);
  plan.workspace.other_users = true;
  layout.add({Kind::directory, state_directory});
  layout.add({Kind::directory, "/sys/fs/cgroup"});
  layout.add({Kind::device, "/dev/net/tun", "/dev/net/tun"});
  layout.add({Kind::link, "/run/docker.sock", socket_path});
  const std::string address = fmt::format("unix://{}", socket_path);
  plan.environment["DOCKER_HOST"] = plan.environment["CONTAINER_HOST"] = address;
  // podman has no BuildKit, and the end of the run removes more than Ryuk would.
  plan.environment.emplace("DOCKER_BUILDKIT", "0");
  plan.environment.emplace("TESTCONTAINERS_RYUK_DISABLED", "true");
}

}  // namespace

void add_containers(Layout& layout, const config::Settings& settings, const FileRequest& request) {
  if (settings.has_feature("containers")) return add_engine(layout, settings, request);
  const auto is_engine = [](const Mount& granted) {
    return granted.target.filename() == "docker.sock";
  };
  FilePlan& plan = layout.plan();
  if (std::ranges::any_of(plan.special_files, is_engine) || find_on_path(layout, "docker").empty())
    return;
  plan.engine_hint =
      plan.environment.emplace("DOCKER_HOST", fmt::format("unix://{}", no_engine_socket)).second;
}

void bind_store(FilePlan& plan, const containers::Store& store) {
  // podman mounts over this file, which a cover does not allow: no directory holds it.
  const Path resolver = sys::ResolvedPath::of("/etc/resolv.conf").end;
  for (Mount& mount : plan.mounts) {
    if (mount.kind != Kind::cover || mount.target != resolver) continue;
    mount = {Kind::read_only, resolver, store.run_directory() / "resolv.conf", mount.content};
    sys::replace_file(mount.source, mount.content, 0644, sys::Links::refuse);
  }
  plan.mounts.insert(std::ranges::find(plan.mounts, Kind::seal, &Mount::kind),
                     {{Kind::writable, images_directory, store.images()},
                      {Kind::writable, run_directory, store.run_directory()}});
}

}  // namespace devbox::sandbox
