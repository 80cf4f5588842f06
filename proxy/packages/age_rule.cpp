#include "proxy/packages/age_rule.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "audit/review/findings.hpp"
#include "audit/review/package_findings.hpp"
#include "config/json.hpp"
#include "proxy/packages/json_items.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::packages {
namespace {

using Text = std::string_view;

/// The most tags of one package that get another version. Each takes a pass over the versions.
constexpr std::size_t moved_tags = 32;

struct SemanticVersion {
  static std::optional<SemanticVersion> parse(Text text) {
    text = text.substr(0, text.find('+'));
    const Text core = text.substr(0, text.find('-'));
    const auto parts = sys::split(core, '.');
    SemanticVersion version;
    if (parts.size() != version.numbers.size()) return std::nullopt;
    for (std::size_t at = 0; at < parts.size(); ++at) {
      const auto number = sys::parse_number(parts[at]);
      if (!number) return std::nullopt;
      version.numbers.at(at) = *number;
    }
    const Text rest = text.substr(core.size());
    version.channel = rest.substr(0, rest.find_first_of("-.0123456789", 1));
    return version;
  }

  std::array<unsigned long long, 3> numbers{};
  Text channel;  ///< Such as "-beta". Empty for a release.
};

bool is_release(Text version) { return version.find_first_not_of("0123456789.") == Text::npos; }

std::string age_text(std::chrono::seconds age) {
  const auto minutes = std::max<std::int64_t>(age.count() / 60, 0);
  if (minutes < 120) return fmt::format("{} min", minutes);
  return minutes < 72 * 60 ? fmt::format("{} h", minutes / 60)
                           : fmt::format("{} days", minutes / (24 * 60));
}

/// `text` takes the place of `place`.
struct Edit {
  Text place;
  Text text = {};
};

/// Takes the `items` that are `gone` out of their list, each with one of the commas around it.
void cut_items(std::vector<Edit>& edits, const std::vector<Text>& items,
               const std::vector<bool>& gone) {
  bool follows_one = false;
  for (std::size_t at = 0; at < items.size(); ++at) {
    const char* end = items[at].end();
    if (!gone[at]) {
      follows_one = true;
    } else if (follows_one) {
      edits.push_back({Text(items[at - 1].end(), end)});
    } else {
      edits.push_back(
          {Text(items[at].begin(), at + 1 < items.size() ? items[at + 1].begin() : end)});
    }
  }
}

void cut_mentions(std::vector<Edit>& edits, const Index::List& list,
                  const std::set<std::string>& names) {
  std::vector<Text> items;
  std::vector<bool> gone;
  for (const Index::Mention& mention : list.mentions) {
    items.push_back(mention.text);
    gone.push_back(names.contains(mention.name));
    if (!list.has_commas && gone.back()) edits.push_back({mention.text});
  }
  if (list.has_commas) cut_items(edits, items, gone);
}

std::vector<Text> pieces_of(Text text, std::vector<Edit> edits) {
  std::ranges::sort(edits, {}, [](const Edit& edit) { return edit.place.data(); });
  std::vector<Text> pieces;
  for (const Edit& edit : edits) {
    pieces.emplace_back(text.begin(), edit.place.begin());
    pieces.push_back(edit.text);
    text = Text(edit.place.end(), text.end());
  }
  pieces.push_back(text);
  std::erase(pieces, "");
  return pieces;
}

}  // namespace

bool AgeRule::admits(const std::string& version, std::optional<Date> date) const {
  return (date && *date <= cutoff()) ||
         !policy_.must_age({package_.ecosystem, package_.name, version});
}

std::string AgeRule::describe(const std::string& version, std::optional<Date> date) const {
  return fmt::format("{} ({})", config::Package{package_.ecosystem, package_.name, version}.text(),
                     date ? age_text(now_ - *date) + " old" : "no date");
}

Failure AgeRule::too_new(const std::string& versions) const {
  return {403, std::string(audit::reasons::package_too_new),
          fmt::format("{} is younger than packages.min_age, {}", versions, policy_.min_age_text),
          audit::remedy_for_age(audit::reasons::package_too_new, package_.text())};
}

Failure AgeRule::undated(Text cause) const {
  return {403, std::string(audit::reasons::package_undated),
          fmt::format("packages.min_age, {}, needs the date of {}, but {}", policy_.min_age_text,
                      package_.text(), cause),
          audit::remedy_for_age(audit::reasons::package_undated, package_.text())};
}

std::optional<Failure> AgeRule::check_file(const Dates& dates, const std::string& key) const {
  const auto date = dates.of(key);
  if (admits(package_.version, date)) return std::nullopt;
  if (date) return too_new(describe(package_.version, date));
  return undated(dates.by_key.contains(key) ? "the registry gives no dates"
                                            : "the registry does not list it");
}

// "latest" moves down the releases. Another tag keeps to its major version and its channel, in
// which the newest counts, since nightly builds are often named by a commit.
std::optional<std::string> AgeRule::resolve_tag(const Dates& dates, const std::string& tag) const {
  const auto tagged = dates.tags.find(tag);
  if (tagged == dates.tags.end()) return std::nullopt;
  if (admits(tagged->second, dates.of(tagged->second))) return tagged->second;
  const auto wanted = SemanticVersion::parse(tagged->second);
  if (!wanted) return std::nullopt;
  std::optional<std::string> best;
  std::pair<std::array<unsigned long long, 3>, std::optional<Date>> best_rank;
  for (const auto& [version, date] : dates.by_key) {
    const auto parsed = SemanticVersion::parse(version);
    if (!parsed || parsed->numbers > wanted->numbers) continue;
    const bool fits =
        tag == "latest"
            ? parsed->channel.empty() || parsed->channel == wanted->channel
            : parsed->channel == wanted->channel && parsed->numbers[0] == wanted->numbers[0];
    const std::pair rank(parsed->numbers, date);
    if (!fits || (best && rank <= best_rank) || !admits(version, date)) continue;
    best = version;
    best_rank = rank;
  }
  return best;
}

Result<FilteredIndex> AgeRule::filter(const Index& index, const Dates& dates) const {
  FilteredIndex result;
  std::set<std::string> keys;
  std::set<std::string> versions;
  std::vector<std::pair<const Index::Entry*, std::optional<Date>>> young;
  bool keeps_one = index.entries.empty();
  for (const Index::Entry& entry : index.entries) {
    const auto date = dates.of(entry.key);
    result.is_all_old = result.is_all_old && date && *date <= cutoff();
    if (admits(entry.version, date)) {
      keeps_one = true;
    } else if (keys.insert(entry.key); versions.insert(entry.version).second) {
      young.emplace_back(&entry, date);
    }
  }
  // A release of PyPI stays listed while it has one file that is old enough.
  for (const Index::Entry& entry : index.entries) {
    if (!keys.contains(entry.key)) versions.erase(entry.version);
  }

  std::ranges::stable_sort(young, std::greater(), [](const auto& each) {
    return std::pair(is_release(each.first->version), each.second);
  });
  std::vector<std::string> names;
  names.reserve(young.size());
  for (const auto& [entry, date] : young) {
    names.push_back((versions.contains(entry->version) ? "" : "a file of ") +
                    describe(entry->version, date));
  }
  result.withheld = audit::some_of(names);
  result.withholds_release = !young.empty() && is_release(young[0].first->version);
  if (!keeps_one) {
    const bool has_date =
        std::ranges::any_of(young, [](const auto& each) { return !!each.second; });
    return has_date ? too_new(names.size() > 1 ? "each of " + result.withheld : result.withheld)
                    : undated("the registry gives no dates");
  }

  std::vector<Edit> edits;
  for (const Index::List& list : index.lists)
    cut_mentions(edits, list, list.by_version ? versions : keys);
  std::vector<Text> tags;
  std::vector<bool> gone;
  std::size_t moved = 0;
  for (const Index::Tag& tag : index.tags) {
    const std::string version = json_text(tag.value);
    const bool moves = keys.contains(version) && (tag.name == "latest" || ++moved <= moved_tags);
    const auto other = moves ? resolve_tag(dates, tag.name) : std::nullopt;
    const bool is_listed = other && !keys.contains(*other);
    if (is_listed)
      edits.push_back({tag.value, result.added.emplace_back(config::json_string(*other))});
    tags.push_back(tag.text);
    gone.push_back(keys.contains(version) && !is_listed);
  }
  cut_items(edits, tags, gone);
  result.pieces = pieces_of(index.text, std::move(edits));
  return result;
}

}  // namespace devbox::proxy::packages
