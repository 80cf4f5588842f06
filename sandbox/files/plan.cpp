#include "sandbox/files/plan.hpp"

#include "sandbox/files/agents.hpp"
#include "sandbox/files/channels.hpp"
#include "sandbox/files/containers.hpp"
#include "sandbox/files/covers.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sandbox/files/downloads.hpp"
#include "sandbox/files/environment.hpp"
#include "sandbox/files/git_settings.hpp"
#include "sandbox/files/given_variables.hpp"
#include "sandbox/files/grants.hpp"
#include "sandbox/files/image.hpp"
#include "sandbox/files/login_callback.hpp"
#include "sandbox/files/package_settings.hpp"
#include "sandbox/files/shell.hpp"
#include "sandbox/files/system.hpp"
#include "sandbox/files/tool_settings.hpp"
#include "sandbox/files/toolchains.hpp"

namespace devbox::sandbox {

using sys::Path;

FilePlan plan_files(const config::Settings& settings, const config::Locations& locations,
                    FileRequest request) {
  FilePlan plan;
  plan.user_setup = settings.user_setup;
  plan.environment = plan_environment(settings, locations, request);
  plan.directory = request.directory;
  plan.state = sys::ResolvedPath::of(locations.project_state).end;
  plan.home = plan.state / "homes" / settings.profile.name;
  plan.writable = {plan.home};
  plan.workspace = {.locations = locations,
                    .state = plan.state,
                    .profile = settings.profile.name,
                    .program = request.command.empty() ? "" : Path(request.command[0]).filename(),
                    .undo = settings.undo,
                    .direct = !settings.fs.race_free,
                    .for_vm = settings.backend == config::Backend::vm,
                    .hide = settings.fs.hide,
                    .reveal = settings.fs.reveal};
  for (const Path& login : logins_in_project(locations, request.host))
    plan.workspace.hide.push_back(login);

  Layout layout(locations, find_stores(locations, request.host), plan);
  add_system(layout);
  add_grants(layout, settings.fs);
  if (request.image == nullptr) add_toolchains(layout, request.host);
  for (const std::string& path : settings.profile.system_paths) layout.show(path);
  if (!request.command.empty()) plan.program = add_program(layout, request.command.front());
  add_agents(layout, settings, request.host);
  add_login_callback(layout, settings, request);
  add_git_settings(layout, settings, request.host);
  add_package_settings(layout, settings, request.host);
  add_channels(layout, settings, request.host);
  add_containers(layout, settings, request);
  if (!settings.agents.empty()) layout.add({Mount::Kind::directory, channel_directory});
  if (request.shell) add_shell_files(layout, request.host);
  add_given_variables(layout, settings, request);
  seal_surroundings(layout);
  adapt_etc(layout);
  for (ProvidedFile& file : request.files) layout.provide(file.path, std::move(file.content));
  cover_outside_grants(layout);
  add_downloads(layout, settings.profile);
  layout.finish();
  if (request.image != nullptr) adapt_to_image(layout, settings, request);
  return plan;
}

}  // namespace devbox::sandbox
