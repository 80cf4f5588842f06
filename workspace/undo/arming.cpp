#include "workspace/undo/arming.hpp"

#include <algorithm>

#include "sys/digest.hpp"
#include "sys/shortage.hpp"
#include "workspace/gate/gate.hpp"
#include "workspace/undo/outcome.hpp"

namespace devbox::workspace::undo {
namespace {

using sys::Path;

/// A launch reads no more. Undo takes the content of further files for unknown.
constexpr std::size_t most_noted_files = 2000;
constexpr std::uint64_t most_noted_bytes = 8 << 20;

/// Its keys are digests of a path with a content, and the paths of grants.
Journal open_journal(const Plan& plan) {
  return {store_of(plan.state) / "armed", "devbox armed 1"};
}

std::string key_of(const Path& path, const Snapshot& file) {
  return sys::sha256_hex(path.native() + '\0' + (file.is_link() ? 'l' : 'f') + file.content);
}

bool is_acted_on(Guard guard) {
  using enum Guard;
  return guard == program || guard == policy || guard == git_config || guard == git_pointer ||
         guard == git_todo;
}

/// The files and links that owe their guard to a mark, and not to their name.
std::set<Path> marked_files(const Plan& plan, const Rules& rules, const Disk& disk,
                            std::size_t most = SIZE_MAX) {
  std::vector<Path> waiting;
  for (const Path& root : plan.roots()) {
    for (const auto& [path, meaning] : rules.marks_within(root)) {
      if (meaning.guard != Guard::none || meaning.patterns != 0 || meaning.git_directory)
        waiting.push_back(path);
    }
  }
  const Rules by_name(plan);
  std::set<Path> files;
  for (std::set<Path> seen; !waiting.empty() && files.size() < most;) {
    const Path path = std::move(waiting.back());
    waiting.pop_back();
    const Place place = rules.classify(path);
    const Place named = by_name.classify(path);
    const bool leads_on =
        (place.programs && !named.programs) || (place.patterns & ~named.patterns) != 0;
    const bool is_marked = is_acted_on(place.guard) && place.guard != named.guard;
    if ((!leads_on && !is_marked) || !seen.insert(path).second) continue;
    if (const mode_t mode = disk.mode(path); S_ISDIR(mode)) {
      disk.list(path, [&](const DirectoryEntry& entry) { waiting.push_back(path / entry.name); });
    } else if (is_marked && (S_ISREG(mode) || S_ISLNK(mode))) {
      files.insert(path);
    }
  }
  return files;
}

}  // namespace

void note_armed(const Plan& plan, const Rules& rules) try {
  if (plan.undo.max_bytes == 0) return;
  std::optional<Journal> journal;
  const auto note = [&](const std::string& key) {
    if (!journal) journal = open_journal(plan);
    journal->set(key, "");
  };
  for (const Grant& grant : plan.grants) {
    if (grant.writable && !grant.records && !sys::is_within(grant.path, plan.locations.project))
      note(grant.path);
  }
  std::uint64_t left = most_noted_bytes;
  for (const Path& path : marked_files(plan, rules, Disk::host(), most_noted_files)) {
    const Snapshot file = Snapshot::of(path, left);
    if (!file.whole) continue;
    left -= std::min<std::uint64_t>(left, file.content.size());
    note(key_of(path, file));
  }
} catch (const sys::Shortage&) {  // NOLINT(bugprone-empty-catch): undo then asks the user.
}

std::vector<Path> find_armed(Plan& plan, const Services& services, const RunRecord& record,
                             const std::vector<Step>& steps) {
  const Outcome outcome(record, steps);
  if (outcome.names().empty()) return {};
  for (const Journal earlier = open_journal(plan); const auto& [key, value] : earlier.entries()) {
    if (key.starts_with('/') && plan.grant_of(key) == nullptr && S_ISDIR(outcome.mode(key)))
      plan.grants.push_back({key, true});
  }
  const Tree::Findings findings = Survey::walk(plan);
  Gate gate(plan, services, time_now());
  gate.survey().absorb(findings);
  // So that this undo can be taken back.
  note_armed(plan, gate.rules());

  Rules rules(plan);
  Survey survey(plan, rules, nullptr, outcome);
  std::set<Path> directories(findings.notable.begin(), findings.notable.end());
  for (const auto& [directory, names] : outcome.names()) directories.insert(directory);
  for (const Path& directory : directories) {
    if (plan.grant_of(directory) != nullptr && S_ISDIR(outcome.mode(directory)))
      survey.visit_deeply(directory);
  }

  const Journal journal = open_journal(plan);
  std::vector<Path> armed;
  for (const Path& path : marked_files(plan, rules, outcome)) {
    const Place place = rules.classify(path);
    if (!outcome.changes(path) && gate.rules().classify(path).guard == place.guard) continue;
    const Snapshot file = outcome.file(path);
    if ((!file.whole || journal.find(key_of(path, file)) == nullptr) &&
        !gate.vetting().judge(path, place, {}, file).passes)
      armed.push_back(path);
  }
  return armed;
}

}  // namespace devbox::workspace::undo
