#include "config/load/loader.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <ranges>
#include <unordered_set>

#include "config/agents/reader.hpp"
#include "config/data/builtin.hpp"
#include "config/data/profiles.hpp"
#include "config/limits.hpp"
#include "config/load/base_urls.hpp"
#include "config/load/settle.hpp"
#include "config/load/user_settings.hpp"
#include "config/schema/flags.hpp"
#include "config/schema/merge.hpp"
#include "config/schema/organisation.hpp"
#include "config/trust/restrictions.hpp"
#include "config/trust/trust.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

/// The layers that do not depend on the profile, read once.
struct Sources {
  std::optional<Document> user;
  std::vector<ProjectFile> projects;
  std::vector<Loss> losses;
  std::vector<Document> flags;
  std::optional<Document> organisation;
  std::vector<std::string> forbidden;
  std::vector<std::string> notes;
};

/// The built-in layers to merge under them.
struct Choice {
  std::string profile;
  std::vector<std::string> listed;
  std::vector<std::string> features;
  Selection selection;
};

std::optional<Document> read_document(const sys::Path& path, const Locations& locations) {
  auto text = sys::read_file(path, limits::config_bytes, sys::Links::follow);
  std::error_code absent;
  if (!text && std::filesystem::is_symlink(path, absent)) {
    throw sys::Error(path.native() + " is a link to nothing", "repair or remove it");
  }
  if (!text) return std::nullopt;
  return Document(display_path(path, locations), std::move(*text));
}

/// A mode is checked when it is merged: only then is it known whether it lowers or raises.
void check_trust(const ProjectFile& file) {
  const auto needs_trust = [](const Entry& grant) {
    return grant.key != "network.mode" &&
           !(grant.key.starts_with("tools.") && grant.key.ends_with(".network.mode"));
  };
  if (!file.is_trusted() && std::ranges::any_of(file.grants(), needs_trust)) {
    throw Untrusted(file.document().name(), file.distrust());
  }
}

Sources read_sources(const Locations& locations, const Request& request, bool with_project = true) {
  Sources sources;
  sources.flags = flag_documents(request.overrides);
  sources.user = read_document(locations.user_config, locations);
  if (sources.user) survey_layer({Origin::user, *sources.user, locations, locations.project});
  if (!request.overrides.policy.empty()) {
    sources.projects.push_back(read_policy_file(locations, request.overrides.policy));
  } else if (with_project) {
    sources.projects = read_project_files(locations, sources.notes,
                                          request.draft ? locations.project_file() : sys::Path());
    for (const ProjectFile& file : sources.projects) check_trust(file);
    if (!request.draft) sources.losses = find_losses(locations, sources.projects);
  }
  sources.organisation = read_document(locations.organisation_policy, locations);
  if (sources.organisation) {
    Draft alone;
    alone.checking = true;
    merge_layer(alone, {Origin::organisation, *sources.organisation, locations, "/"}, {}, nullptr);
    sources.forbidden = std::move(alone.forbidden);
  }
  return sources;
}

void merge_builtins(Draft& draft, const Locations& locations, const Choice& choice,
                    std::vector<Entry>* entries) {
  std::unordered_set<std::string> merged;
  const auto merge_profile = [&](const std::string& name, const Selection& selection) {
    const Mode before = draft.network.mode;
    const std::string source = draft.network.mode_source;
    for (const Document& document : profile_documents(name)) {
      if (!merged.insert(document.source()).second) continue;
      if (const Json* setup = document.root().find("setup"))
        draft.agents.push_back(std::make_shared<AgentSetup>(AgentSetup{name, *setup}));
      merge_layer(draft, {Origin::builtin, document, locations, locations.project}, selection,
                  entries);
      for (const Document& moved : base_url_layers(document, draft)) {
        merge_layer(draft, {Origin::builtin, moved, locations, locations.project}, {}, entries);
      }
    }
    if (std::ranges::count(draft.profile.active, name) == 0) draft.profile.active.push_back(name);
    if (draft.network.mode >= before) return;
    // Of several profiles, the one that needs most decides.
    draft.network.mode = before;
    draft.network.mode_source = source;
  };
  if (!choice.profile.empty()) merge_profile(choice.profile, choice.selection);
  for (const std::string& name : choice.listed) merge_profile(name, {.every_subcommand = true});
  draft.serves = draft.network.mode == Mode::loopback;
  if (!draft.profile.active.empty()) draft.profile.name = draft.profile.active.front();
  for (const std::string& name : choice.features) {
    const Document document("--with " + name, std::string(find_builtin("features", name)->text));
    merge_layer(draft, {Origin::builtin, document, locations, locations.project}, {}, entries);
  }
}

void merge_organisation(Draft& draft, const Document& document, const Locations& locations,
                        std::vector<Entry>* entries) {
  const std::size_t allowed = draft.network.allow.size();
  const std::size_t hidden = draft.fs.hide.size();
  const std::optional<Collector> collector = draft.log.otlp;
  auto headers = std::exchange(draft.log.otlp_headers, {});
  merge_layer(draft, {Origin::organisation, document, locations, "/"}, {}, entries);

  // A token for the user's own collector must not go to the organisation's.
  const std::optional<Collector>& chosen = draft.log.otlp;
  if (!collector || (chosen && chosen->authority == collector->authority)) {
    draft.log.otlp_headers.merge(headers);
  }
  std::ranges::copy(draft.fs.hide | std::views::drop(hidden),
                    std::back_inserter(draft.hidden_by_organisation));
  keep_hidden_files_hidden(draft, locations);
  if (auto& ceiling = draft.network.ceiling) {
    std::ranges::copy(draft.network.allow | std::views::drop(allowed),
                      std::back_inserter(*ceiling));
  }
}

Draft merge_all(const Locations& locations, const Request& request, const Sources& sources,
                const Choice& choice, std::vector<Entry>* entries) {
  Draft draft;
  draft.notes = sources.notes;
  draft.forbidden = sources.forbidden;
  if (entries != nullptr) entries->clear();
  const auto merge = [&](Origin origin, const Document& document, const sys::Path& base,
                         bool trusted = true) {
    merge_layer(draft, {origin, document, locations, base, trusted}, choice.selection, entries);
  };
  merge_builtins(draft, locations, choice, entries);
  if (sources.user) merge(Origin::user, *sources.user, locations.project);
  const bool is_named = !request.overrides.policy.empty();
  for (const ProjectFile& file : sources.projects) {
    merge(Origin::project, file.document(), file.path().parent_path(),
          file.is_trusted() || is_named);
    if (!is_named) draft.project_files.push_back(file.path());
  }
  for (const Loss& loss : sources.losses)
    merge_loss(draft, loss, locations, choice.selection, entries);
  if (request.draft) {
    const auto document = read_document(*request.draft, locations);
    if (!document) throw sys::Error(request.draft->native() + " does not exist");
    survey_layer({Origin::project, *document, locations, locations.project});
    merge(Origin::project, *document, locations.project);
  }
  for (const Document& flag : sources.flags) merge(Origin::flags, flag, locations.directory);
  if (sources.organisation) {
    merge_organisation(draft, *sources.organisation, locations, entries);
  }
  return draft;
}

/// Where sandboxes with these settings write. That includes the repository around a submodule.
std::vector<sys::Path> writable_places(const Settings& settings, const Locations& locations) {
  std::vector<sys::Path> writable = settings.fs.write;
  for (sys::Path at = locations.project; !sys::is_within(locations.real_home, at);
       at = at.parent_path()) {
    if (at == locations.project || ::access((at / ".git").c_str(), F_OK) == 0)
      writable.push_back(at);
  }
  return writable;
}

/// The file of `--policy` needs trust if a sandbox can write it, or a link on the way to it.
void check_policy_file(const ProjectFile& file, const std::string& typed, const Settings& settings,
                       const Locations& locations) {
  if (file.is_trusted()) return;
  std::vector<sys::Path> writable = writable_places(settings, locations);
  writable.push_back(locations.state);
  std::ranges::copy(known_projects(locations), std::back_inserter(writable));
  const auto way = sys::ResolvedPath::of(expand_path(typed, locations.home, locations.directory));
  // A sandbox that could write it once may have taken out the grant that let it.
  if (!sys::is_within_any(way.end, writable) && !way.has_link_in(writable) &&
      !sys::is_present(trust_record(locations, file.path()))) {
    return;
  }
  throw sys::Error(fmt::format("{} {}, and a sandbox can write it", typed, file.distrust()),
                   "review it with: devbox trust --policy " + sys::shell_word(typed));
}

/// Whether the program that `name` would start lies, or is linked, where a sandbox can write.
bool is_in_project(const std::string& name, const Settings& settings, const Locations& locations) {
  std::vector<sys::Path> directories{locations.directory};
  if (name.find('/') == name.npos) {
    directories = settings.env.path;
    const auto own = settings.env.set.find("PATH");
    const char* search = own != settings.env.set.end() ? own->second.c_str() : std::getenv("PATH");
    for (const auto part : sys::split(search != nullptr ? search : "", ':')) {
      directories.push_back(locations.directory / part);
    }
  }
  const std::vector<sys::Path> writable = writable_places(settings, locations);
  for (const sys::Path& directory : directories) {
    const sys::Path program = directory / name;
    std::error_code error;
    if (::access(program.c_str(), X_OK) < 0 || std::filesystem::is_directory(program, error))
      continue;
    return std::ranges::any_of(writable, [&](const sys::Path& root) {
      return sys::is_within(program.lexically_normal(), root) ||
             sys::is_within(std::filesystem::canonical(program.parent_path(), error), root) ||
             sys::is_within(std::filesystem::canonical(program, error), root);
    });
  }
  return false;
}

/// It comes last, since the other layers say what a sandbox can write and which secrets are bound.
void read_agents(Draft& draft, const Locations& locations, const Request& request,
                 std::vector<Entry>* entries) {
  if (draft.agents.empty()) return;
  draft.network.upstream.url = draft.upstream_url.value_or("");
  std::vector<sys::Path> writable = writable_places(draft, locations);
  writable.push_back(locations.state);
  const auto merge = [&](const Document& layer) {
    merge_layer(draft, {Origin::builtin, layer, locations, locations.project}, {}, entries);
  };
  const std::span<const std::string> command = request.command;
  for (auto& agent : draft.agents) {
    const bool is_command =
        !command.empty() && profile_for(sys::Path(command[0]).filename().native()) == agent->name;
    AgentSetup setup = read_agent_setup(*agent, command.subspan(is_command ? 1 : command.size()),
                                        writable, locations, draft, merge);
    std::erase_if(setup.references, [&](const AgentSetup::Reference& reference) {
      const bool forbidden = reference.kind == AgentSetup::Reference::Kind::directory &&
                             std::ranges::count(draft.forbidden, "ro") > 0;
      if (forbidden) {
        draft.user_setup.missing(reference.what,
                                 locations.organisation_policy.native() + " forbids \"ro\"",
                                 "ask your organisation's administrator");
      }
      return forbidden;
    });
    agent = std::make_shared<AgentSetup>(std::move(setup));
  }
}

/// The name in `python -m NAME`, if its profile says that it is one. Otherwise the end.
std::vector<std::string>::const_iterator python_module(const std::vector<std::string>& command) {
  const std::string program = sys::Path(command[0]).filename();
  if (!program.starts_with("python") || program.find_first_not_of("0123456789.", 6) != program.npos)
    return command.end();
  const auto flag = std::find_if(command.begin() + 1, command.end(), [](const std::string& word) {
    return word == "-m" || word == "-c" || !word.starts_with('-');
  });
  if (command.end() - flag < 2 || *flag != "-m" || profile_for(flag[1]).empty())
    return command.end();
  const Document profile = profile_documents(profile_for(flag[1])).back();
  return profile.root().find("python_module") != nullptr ? flag + 1 : command.end();
}

Choice first_choice(const Request& request) {
  Choice choice;
  const std::string asked = sys::lowercase(sys::trim(request.overrides.profile));
  if (!request.command.empty()) {
    const std::string program = sys::Path(request.command[0]).filename();
    const auto module = python_module(request.command);
    const auto tool = module != request.command.end() ? module : request.command.begin();
    choice.profile = profile_for(tool == module ? *module : program);
    choice.selection = {{program}, {tool + 1, request.command.end()}};
  }
  if (!asked.empty()) choice.profile = asked == "none" ? "" : asked;
  if (!choice.profile.empty()) choice.selection.tools.push_back(choice.profile);
  return choice;
}

/// Drops the entries that a later layer has replaced.
void keep_those_in_force(std::vector<Entry>& entries) {
  std::unordered_set<std::string> later;
  std::ranges::reverse(entries);
  std::erase_if(entries,
                [&](const Entry& entry) { return !entry.adds && !later.insert(entry.key).second; });
  std::ranges::reverse(entries);
}

}  // namespace

ProfileNeeds profile_needs(const Locations& locations, const Request& request) {
  const Choice choice = first_choice(request);
  Draft draft;
  draft.checking = true;
  std::vector<Entry> entries;
  merge_builtins(draft, locations, choice, &entries);
  ProfileNeeds needs{choice.profile, draft.network.mode, {}, draft.profile.credentials};
  for (const Entry& entry : entries) {
    if (entry.key == "network.allow") needs.allow.push_back(entry.value);
  }
  return needs;
}

Settings load_user_settings(const Locations& locations) {
  return settle(merge_all(locations, {}, read_sources(locations, {}, false), {}, nullptr),
                locations, {});
}

Settings load_settings(const Locations& locations, const Request& request,
                       std::vector<Entry>* entries) {
  const Sources sources = read_sources(locations, request);
  Choice choice = first_choice(request);
  Draft draft = merge_all(locations, request, sources, choice, entries);

  // The upper layers have a say in which built-in ones belong under them.
  const bool named = !request.command.empty() && request.overrides.profile.empty();
  const bool has_credentials =
      draft.profile.credentials || !draft.secrets.empty() || draft.has_feature("github");
  const bool impostor =
      named && has_credentials && is_in_project(request.command[0], draft, locations);
  const bool loses_profile = impostor && draft.profile.credentials;
  const std::string lost = loses_profile ? std::exchange(choice.profile, {}) : "";
  if (loses_profile) choice.selection.tools.clear();
  choice.selection.program_in_project = impostor;
  if (impostor) draft = merge_all(locations, request, sources, choice, entries);
  if (request.listed_profiles) choice.listed = draft.profiles;
  std::ranges::copy_if(
      draft.with, std::back_inserter(choice.features),
      [](const std::string& name) { return find_builtin("features", name) != nullptr; });
  if (!choice.listed.empty() || !choice.features.empty()) {
    draft = merge_all(locations, request, sources, choice, entries);
  }
  if (loses_profile) {
    draft.notes.push_back(fmt::format(
        "{} lies in the project, so it runs without the {} profile (--profile {} gives it)",
        request.command[0], lost, lost));
  }
  if (const std::string& typed = request.overrides.policy; !typed.empty()) {
    check_policy_file(sources.projects.front(), typed, draft, locations);
  }
  read_agents(draft, locations, request, entries);
  if (entries != nullptr) keep_those_in_force(*entries);
  return settle(std::move(draft), locations, request.overrides);
}

}  // namespace devbox::config
