#include "config/trust/saved_rules.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "config/limits.hpp"
#include "config/schema/flags.hpp"
#include "config/schema/merge.hpp"
#include "config/trust/editor.hpp"
#include "config/trust/restrictions.hpp"
#include "config/trust/trust.hpp"
#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

/// `document` has been checked.
std::string without_rules(Document document, List list, const std::vector<std::string>& rules) {
  for (const std::string& rule : rules) {
    for (bool removed = false;; removed = true) {
      const Json* network = document.root().find("network");
      const Json* found = network != nullptr ? network->find(name(list)) : nullptr;
      const Json none;
      const Json& items = found != nullptr ? *found : none;
      const auto item = std::ranges::find(
          items.items, rule, [](const Json& written) { return spelling(written.text); });
      if (item == items.items.end() && removed) break;
      if (item == items.items.end()) {
        throw sys::Error(
            fmt::format("{} has no rule {} in \"network.{}\"", document.name(), rule, name(list)),
            "devbox policy show names each rule's file; --user and --once choose others");
      }
      const auto index = static_cast<std::size_t>(item - items.items.begin());
      document = Document(document.name(), without_list_item(document, items, index));
    }
  }
  return document.source();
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

/// Why the file's edits are not the user's for certain. Empty if they are.
std::string_view doubt_about(const ProjectFile& before, const ProjectFile& after,
                             const std::vector<std::string>& in_force) {
  if ((!before.is_trusted() && !before.grants().empty()) ||
      other_grants(before) != other_grants(after)) {
    return "has grants that you have not trusted";
  }
  const std::string digest = sys::sha256_hex(before.document().source());
  const bool same = std::ranges::all_of(in_force, [&](const auto& seen) { return seen == digest; });
  return same || before.is_trusted() ? "" : "was changed or removed while a sandbox ran";
}

}  // namespace

std::string spelling(std::string_view text) {
  text = sys::trim(text);
  return text.starts_with('@') ? std::string(text) : Rule::parse(text).canonical();
}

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

sys::Descriptor lock_edits(const Locations& locations) {
  sys::make_private_directories(locations.state);
  sys::Descriptor lock = sys::open_at(AT_FDCWD, locations.state / "edit.lock", O_RDWR | O_CREAT,
                                      sys::Links::follow, 0600);
  if (!lock || ::flock(lock.get(), LOCK_EX) < 0) sys::throw_errno("cannot lock the policy");
  return lock;
}

std::string read_own_policy(const Locations& locations) {
  return sys::read_file(locations.project_file(), limits::config_bytes, sys::Links::refuse)
      .value_or("");
}

Saved save_to_project(List list, const std::vector<std::string>& rules, const Locations& locations,
                      const std::vector<std::string>& in_force, Edit edit) {
  if (sys::is_within(locations.real_home, locations.project)) {
    throw sys::Error(locations.project.native() + " is no project: it holds your home directory",
                     "go to the project, or add --user to save the rule for all of them");
  }
  sys::Descriptor lock = lock_edits(locations);
  const sys::Path path = locations.project_file();
  ProjectFile before(locations, path, read_own_policy(locations));
  ProjectFile after(
      locations, path,
      (edit == Edit::add ? with_rules : without_rules)(before.document(), list, rules));
  const std::string_view doubt = doubt_about(before, after, in_force);
  const auto loss_of = [&](const ProjectFile& file) {
    const std::vector<Loss> losses = find_losses(locations, {file});
    const auto own = std::ranges::find(losses, path, &Loss::file);
    return own == losses.end() ? std::nullopt : std::optional(*own);
  };
  if (edit == Edit::remove && (!doubt.empty() || loss_of(before))) {
    throw sys::Error(fmt::format("{} {}, so nothing was removed", before.document().name(),
                                 doubt.empty() ? "has lost restrictions" : doubt),
                     "review it first with devbox trust");
  }
  if (!doubt.empty() && list == List::allow) {
    throw sys::Error(before.document().name() + " " + std::string(doubt) + ", so nothing was saved",
                     "review it first with devbox trust, or add --once or --user");
  }
  const std::string& content = after.document().source();
  if (content == before.document().source()) return {path, false};
  if (doubt.empty() && before.is_trusted()) after.trust_beside(locations, before);
  if (doubt.empty() && !before.is_trusted()) after.trust(locations);
  try {
    sys::replace_file(path, content, mode_of(path, 0644), sys::Links::refuse);
  } catch (const sys::Error&) {
    if (before.is_trusted()) before.trust(locations);
    throw;
  }
  if (doubt.empty() && before.is_trusted()) after.trust(locations);
  lock.reset();
  // What the user takes out is no loss that should stay in force.
  if (const auto loss = edit == Edit::remove ? loss_of(after) : std::nullopt)
    accept_loss(locations, *loss);
  return {path, true};
}

Saved save_to_user(List list, const std::vector<std::string>& rules, const Locations& locations,
                   Edit edit) {
  const sys::Descriptor lock = lock_edits(locations);
  // The file may be a link into the user's dotfiles, and stays one.
  const sys::Path path = std::filesystem::weakly_canonical(locations.user_config);
  const Document before(
      display_path(locations.user_config, locations),
      sys::read_file(path, limits::config_bytes, sys::Links::refuse).value_or(""));
  survey_layer({Origin::user, before, locations, locations.project});
  const std::string after = (edit == Edit::add ? with_rules : without_rules)(before, list, rules);
  if (after == before.source()) return {locations.user_config, false};
  sys::make_private_directories(path.parent_path());
  sys::replace_file(path, after, mode_of(path, 0600), sys::Links::refuse);
  return {locations.user_config, true};
}

}  // namespace devbox::config
