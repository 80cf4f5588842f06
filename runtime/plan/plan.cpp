#include "runtime/plan/plan.hpp"

#include "certs/trust.hpp"
#include "runtime/plan/launch_files.hpp"
#include "runtime/plan/loopback_names.hpp"
#include "runtime/plan/outer_sandbox.hpp"
#include "sandbox/bwrap_backend.hpp"
#include "sandbox/image/cache.hpp"
#include "sandbox/step.hpp"
#include "sandbox/vm/backend.hpp"

namespace devbox::runtime {
namespace {

bool intercepts_all(const config::NetworkSettings& network) {
  return network.host_ports.empty() &&
         std::ranges::count(network.allow, config::Rule::Scheme::tcp, &config::Rule::scheme) == 0;
}

void add_trust(sandbox::FileRequest& request, const RunPlan& plan,
               const RunCertificates& certificates) {
  auto files = certs::trust_files(plan.locations.real_home);
  if (plan.settings.has_feature("containers") || !plan.settings.image.empty())
    files.push_back({certs::java_path, certs::Store::java});
  for (const auto& [path, store] : files) {
    // Runs share a private home, but not an authority, and NSS writes beside its database.
    if (store == certs::Store::nss) request.files.push_back({sys::Path(path).remove_filename()});
    auto& file = request.files.emplace_back(sandbox::ProvidedFile{path});
    if (certificates.authority == nullptr) continue;
    file.content = certs::store_content(store, *certificates.authority, *certificates.roots);
  }
  for (const auto& [name, value] : certs::trust_variables(intercepts_all(plan.settings.network)))
    request.variables[name] = value;
}

}  // namespace

RunPlan::RunPlan(config::Locations where, config::Request asked, config::Settings loaded)
    : locations(std::move(where)),
      request(std::move(asked)),
      shared_settings(std::make_shared<config::Settings>(std::move(loaded))),
      policy(std::make_shared<config::NetworkPolicy>(
          std::shared_ptr<const config::NetworkSettings>(shared_settings, &settings.network))),
      network(netfw::plan_network(*policy)) {
  network.guest = settings.backend == config::Backend::vm;
}

sandbox::FilePlan plan_run_files(const RunPlan& plan, const RunCertificates& certificates) {
  if (plan.settings.image.empty()) return plan_launch_files(plan, certificates, nullptr);
  const sandbox::Image image =
      sandbox::image::Cache(plan.locations.state).find(plan.settings.image);
  return plan_launch_files(plan, certificates, &image);
}

sandbox::FilePlan plan_launch_files(const RunPlan& plan, const RunCertificates& certificates,
                                    const sandbox::Image* image) {
  sandbox::FileRequest request{.command = plan.request.command,
                               .directory = plan.locations.directory,
                               .host = sandbox::host_environment(),
                               .given = plan.request.given_variables,
                               .shell = plan.request.listed_profiles};
  request.image = image;
  request.files.push_back({OuterSandbox::path, OuterSandbox::describe(plan.settings)});
  add_loopback_names(request, plan.settings.network);
  if (plan.network.egress) add_trust(request, plan, certificates);
  return sandbox::plan_files(plan.settings, plan.locations, std::move(request));
}

sandbox::SandboxPlan plan_sandbox(const RunPlan& plan, const sandbox::FilePlan& files) {
  std::vector<std::uint16_t> host_ports = plan.settings.network.host_ports;
  if (files.editor) host_ports.push_back(sandbox::EditorLink::inside_port);
  return {.mounts = files.mounts,
          .writable = files.writable,
          .allow_tracing = plan.settings.ptrace,
          .strict_sockets = plan.settings.strict_sockets,
          .limits = plan.settings.limits,
          .containers = plan.settings.has_feature("containers"),
          .grants = files.workspace.roots(),
          .special_files = files.special_files,
          .host_ports = std::move(host_ports)};
}

std::unique_ptr<sandbox::Backend> choose_backend(const RunPlan& plan) {
  if (plan.settings.backend == config::Backend::vm)
    return sandbox::vm::make_backend(plan.settings,
                                     sandbox::vm::cache_directory(plan.locations.state));
  return sandbox::make_bwrap_backend();
}

sys::Path find_pasta(const std::vector<sys::Path>& writable) {
  return sandbox::find_step_program("pasta", sandbox::Step::pasta, writable);
}

}  // namespace devbox::runtime
