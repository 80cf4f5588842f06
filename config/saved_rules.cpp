#include "config/saved_rules.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <set>

#include "config/editor.hpp"
#include "config/flags.hpp"
#include "config/limits.hpp"
#include "config/merge.hpp"
#include "config/trust.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

/// Two commands that edit at once must not lose each other's rule.
sys::Descriptor lock_edits(const Locations& locations) {
  sys::make_private_directories(locations.state);
  sys::Descriptor lock = sys::open_at(AT_FDCWD, locations.state / "edit.lock", O_RDWR | O_CREAT,
                                      sys::Links::follow, 0600);
  if (!lock || ::flock(lock.get(), LOCK_EX) < 0) sys::throw_errno("cannot lock the policy");
  return lock;
}

std::string spelling(std::string_view text) {
  text = sys::trim(text);
  return text.starts_with('@') ? std::string(text) : Rule::parse(text).canonical();
}

/// `document` has been checked.
std::string with_rules(Document document, List list, const std::vector<std::string>& rules) {
  const std::array<std::string_view, 2> path{"network", name(list)};
  std::set<std::string> present;
  const Json* network = document.root().find(path[0]);
  if (const Json* items = network != nullptr ? network->find(path[1]) : nullptr) {
    for (const Json& item : items->items) present.insert(spelling(item.text));
  }
  for (const std::string& rule : rules) {
    if (!present.insert(rule).second) continue;
    document = Document(document.name(), with_list_item(document, path, rule));
  }
  if (document.source().size() > limits::config_bytes) {
    throw sys::Error(document.name() + " would grow past its size limit", "remove unused rules");
  }
  return document.source();
}

mode_t mode_of(const sys::Path& file, mode_t if_new) {
  struct stat status{};
  return ::stat(file.c_str(), &status) == 0 ? status.st_mode & 0777 : if_new;
}

/// What a file grants beside allow rules. Paths come with their targets, which a sandbox may move.
std::set<std::pair<std::string, std::string>> other_grants(const ProjectFile& file) {
  std::set<std::pair<std::string, std::string>> grants;
  for (const Entry& grant : file.grants()) {
    if (grant.key != "network.allow") grants.emplace(grant.key, grant.value);
  }
  return grants;
}

}  // namespace

std::string_view name(List list) { return list == List::allow ? "allow" : "deny"; }

void add_rule(NetworkSettings& settings, List list, const std::string& text,
              const std::string& source, const Locations& locations) {
  Overrides flags;
  (list == List::allow ? flags.allow : flags.deny).push_back(text);
  const Document document(source, flag_documents(flags).front().root());
  Draft draft;
  merge_layer(draft, {Origin::flags, document, locations, locations.project}, {}, nullptr);
  std::ranges::move(draft.network.allow, std::back_inserter(settings.allow));
  std::ranges::move(draft.network.deny, std::back_inserter(settings.deny));
}

std::string tidy_rule(List list, const std::string& typed, const Locations& locations) {
  NetworkSettings unused;
  add_rule(unused, list, typed, std::string(name(list)), locations);
  return spelling(typed);
}

Saved save_to_project(List list, const std::vector<std::string>& rules,
                      const Locations& locations) {
  if (sys::is_within(locations.real_home, locations.project)) {
    throw sys::Error(locations.project.native() + " is no project: it holds your home directory",
                     "go to the project, or add --user to save the rule for all of them");
  }
  const sys::Descriptor lock = lock_edits(locations);
  const sys::Path path = locations.project_file();
  ProjectFile before(locations, path,
                     sys::read_file(path, limits::config_bytes, sys::Links::refuse).value_or(""));
  ProjectFile after(locations, path, with_rules(before.document(), list, rules));
  const bool sound = (before.is_trusted() || before.grants().empty()) &&
                     other_grants(before) == other_grants(after);
  if (!sound && list == List::allow) {
    throw sys::Error(
        before.document().name() + " has grants that you have not trusted, so nothing was saved",
        "review them first with devbox trust, or add --once or --user");
  }
  if (after.document().source() == before.document().source()) return {path, false};
  // A live run's guard puts a project file that is not trusted into quarantine.
  if (sound) after.trust(locations);
  try {
    sys::replace_file(path, after.document().source(), mode_of(path, 0644), sys::Links::refuse);
  } catch (const sys::Error&) {
    if (before.is_trusted()) before.trust(locations);
    throw;
  }
  return {path, true};
}

Saved save_to_user(List list, const std::vector<std::string>& rules, const Locations& locations) {
  const sys::Descriptor lock = lock_edits(locations);
  // The file may be a link into the user's dotfiles, and stays one.
  const sys::Path path = std::filesystem::weakly_canonical(locations.user_config);
  const Document before(
      display_path(locations.user_config, locations),
      sys::read_file(path, limits::config_bytes, sys::Links::refuse).value_or(""));
  survey_layer({Origin::user, before, locations, locations.project});
  const std::string after = with_rules(before, list, rules);
  if (after == before.source()) return {locations.user_config, false};
  sys::make_private_directories(path.parent_path());
  sys::replace_file(path, after, mode_of(path, 0600), sys::Links::refuse);
  return {locations.user_config, true};
}

}  // namespace devbox::config
