#include "workspace/gate/secrets.hpp"

#include <algorithm>

#include "sys/digest.hpp"
#include "sys/fields.hpp"
#include "workspace/git/vetting.hpp"
#include "workspace/rules/secret_text.hpp"
#include "workspace/rules/setting_lines.hpp"

namespace devbox::workspace {
namespace {

using namespace std::chrono_literals;
using sys::Path;
using Kind = Secrets::Sight::Kind;

constexpr std::size_t most_cached_bytes = 16 << 20;

/// An empty file says nothing about its writer, so only that very file counts.
std::string digest_of(const Snapshot& file) {
  return sys::sha256_hex(file.content.empty() ? file.identity : file.content);
}

/// Time stamps are coarse, so a second change within the same tick would go unseen.
std::string settled_stamp(const Snapshot& file) {
  return file.changed + 20ms < time_now() ? file.stamp() + std::to_string(file.changed.count())
                                          : "";
}

Masked mask_file(const Place& place, const Snapshot& file, const Masking& masking) {
  if (place.refs && !place.hidden && file.whole && is_git_ref(file.content)) return {file.content};
  if (place.secret == Secret::opaque && !place.hidden && file.whole && is_public_pem(file.content))
    return {file.content};
  const bool by_line = file.whole && file.size <= config::limits::stand_in_bytes;
  return mask(by_line ? place.secret : Secret::opaque, file.content, masking);
}

std::string no_stand_in(std::string_view) { return "?"; }

/// The file less the settings that the sandbox is meant to use, which must be free to leave.
std::string withheld_text(const Place& place, const Snapshot& file, const Masking& masking) {
  if (place.secret == Secret::opaque || place.secret == Secret::agent_settings) return file.content;
  const std::vector<std::string> keys = mask_file(place, file, masking).keys;
  const std::set<std::string_view> masked(keys.begin(), keys.end());
  std::string text;
  for (const SettingLine& line : setting_lines(place.secret, file.content)) {
    const bool meant =
        masking.is_revealed(line.key) || Names::builtin().is_public_variable(line.key);
    if (!meant || masked.contains(line.key)) text.append(line.text).append(line.ending);
  }
  return text;
}

Secrets::Sight sight(Kind kind, std::string text, std::vector<std::string> keys = {}) {
  return {kind, std::make_shared<const std::string>(std::move(text)), std::move(keys)};
}

}  // namespace

Secrets::Secrets(const Plan& plan, const Rules& rules, History& history, const Services& services)
    : rules_(rules),
      history_(history),
      services_(services),
      masked_(plan.state / "masked", "devbox masks 1"),
      made_(plan.state / "made", "devbox made 1") {
  for (const auto& [identity, path] : masked_.entries())
    inodes_.insert(sys::FieldReader::parse(identity));
}

bool Secrets::is_made(const Path& path, const Snapshot& file) const {
  return file.whole &&
         std::ranges::any_of(std::array{file.identity, path.native()}, [&](auto& key) {
           const std::string* digest = made_.find(key);
           return digest != nullptr && *digest == digest_of(file);
         });
}

Snapshot Secrets::read(const Path& path, const Place& place, bool all) const {
  const Snapshot file = Snapshot::glance(path);
  all = all || made_.find(file.identity) != nullptr || made_.find(path) != nullptr;
  const std::size_t least = place.unlisted ? 0 : config::limits::masked_file_bytes;
  return Snapshot::of(path, all ? config::limits::checked_file_bytes : least);
}

Secrets::Sight Secrets::judge(const Path& path, const Place& place) {
  if (place.store) return sight(Kind::stand_in, {});
  Snapshot file = read(path, place, false);
  if (file.is_file() && is_made(path, file)) return sight(Kind::open, std::move(file.content));
  const bool plain =
      file.is_file() && file.whole && mask_file(place, file, {no_stand_in}).text == file.content;
  // Such files are about other things, and hold a secret only now and then.
  if (plain && (place.refs || (place.secret != Secret::dotenv && place.secret != Secret::strings)))
    return sight(Kind::open, std::move(file.content));

  if (const std::string id = history_.tracked_id(path).value_or(""); !id.empty()) {
    if (!file.whole) file = read(path, place, true);
    if (file.whole && git::is_blob(id, file.content))
      return sight(Kind::open, std::move(file.content));
    // With a stand-in here, `git commit -a` would record that.
    if (auto committed = plain ? std::nullopt : history_.blob(path, id))
      return sight(Kind::committed, *std::move(committed));
  }
  Masked masked = mask_file(
      place, file,
      {services_.stand_in, [&](std::string_view key) { return rules_.reveals(path, key); },
       history_.committed_values(path)});
  const Kind kind = file.whole && masked.text == file.content ? Kind::kept : Kind::stand_in;
  return sight(kind, std::move(masked.text), std::move(masked.keys));
}

Secrets::Sight Secrets::show(const Path& path, const Place& place, const Snapshot& host) {
  std::string stamp = settled_stamp(host);
  if (!stamp.empty())
    stamp += std::to_string(static_cast<int>(place.secret)) + (place.hidden ? "h" : "");
  const auto found = cache_.find(path);
  // What is open stays so, whatever becomes of the index.
  if (found != cache_.end() && !stamp.empty() &&
      found->second.stamp ==
          stamp + (found->second.sight.kind == Kind::open ? "" : history_.index_stamp(path))) {
    return found->second.sight;
  }
  const std::string index = history_.index_stamp(path);
  discover(path, place);
  Sight result = judge(path, place);
  if (stamp.empty()) return result;
  cached_bytes_ += result.text->size() + path.native().size();
  if (cached_bytes_ > most_cached_bytes) {
    cache_.clear();
    cached_bytes_ = result.text->size();
  }
  cache_[path] = {stamp + (result.kind == Kind::open ? "" : index), result};
  return result;
}

void Secrets::remember(const Path& path, const Snapshot& file) {
  inodes_.insert(file.inode);
  if (masked_.find(file.identity) != nullptr) return;
  // Without a time of birth, another file would soon have this identity.
  if (file.born.count() != 0) {
    masked_.set(file.identity, path);
  } else if (file.has_other_names) {
    masked_.set_for_this_run(file.identity, path);
  }
}

void Secrets::discover(const Path& path, const Place& place) {
  // A draft of `replace` is masked by its name alone, or the file that it becomes would stay so.
  if (path.filename().native().starts_with(".devbox-") && path.extension() == ".tmp") return;
  if (place.store || place.unlisted) return;
  const Snapshot file = read(path, place, false);
  if (!file.is_file()) return;
  if (place.secret == Secret::none) {
    // A repository's config with credentials must not be read once it looks like another file.
    if (git::shown_config(file.content) != file.content) remember(path, file);
    return;
  }
  const std::string digest = file.identity + sys::sha256_hex(file.content);
  if (std::exchange(discovered_[path], digest) == digest) return;
  Masked masked = mask_file(place, file, {no_stand_in});
  const bool made = is_made(path, file);
  if (made || (file.whole && masked.text == file.content)) {
    // No event for this name tells of a secret that is written through another.
    if (!made && file.has_other_names) share_class(file, path);
    version_ += concealed_.erase(path);
    return;
  }
  if (!adopted_.contains(file.identity)) remember(path, file);
  version_ += concealed_.insert_or_assign(path, std::move(masked.keys)).second ? 1 : 0;
  if (!file.whole || place.revealed) return;
  const auto is_revealed = [&](std::string_view key) { return rules_.reveals(path, key); };
  services_.on_secret(path, withheld_text(place, file, {no_stand_in, is_revealed}));
}

void Secrets::note_made(const Path& path, const Place& place, const Snapshot& file) {
  // What `fs.hide` names is hidden from later runs, whoever made it.
  if (place.hidden) {
    made_.set_for_this_run(file.identity, digest_of(file));
  } else {
    made_.set(file.identity, digest_of(file));
  }
  version_ += concealed_.erase(path);
}

void Secrets::refine(Place& place, const std::string& identity) const {
  if (place.revealed) return;
  if (const auto found = adopted_.find(identity);
      found != adopted_.end() && place.secret == Secret::none)
    place.secret = found->second;
  const std::string* first = masked_.find(identity);
  if (first == nullptr) return;
  const Path path = *first;
  Place there = rules_.classify(path);
  if (there.revealed) return;
  // A sandbox can make a directory look like a dependency's, or no longer like a repository.
  if (there.secret == Secret::none) Names::builtin().apply(there, 0, path.filename().native());
  if ((path.filename() == "config" || path.filename() == "config.worktree") &&
      there.secret == Secret::none && there.guard == Guard::none) {
    there.guard = Guard::git_config;
  }
  if (place.secret == Secret::none || there.secret == Secret::dotenv)
    place.secret = place.secret == Secret::opaque ? Secret::opaque : there.secret;
  if (there.hidden) place.secret = Secret::opaque;
  if (place.guard == Guard::none) place.guard = there.guard;
}

void Secrets::share_class(const Snapshot& file, const Path& path) {
  inodes_.insert(file.inode);
  if (masked_.find(file.identity) == nullptr) masked_.set_for_this_run(file.identity, path);
}

Secret Secrets::recognise(const Path& directory, std::string_view head, bool is_new) const {
  auto at = concealed_.lower_bound(directory);
  const auto is_below = [&] {
    return at != concealed_.end() && sys::is_within(at->first, directory);
  };
  if (!is_below()) return Secret::none;
  const std::map<std::string_view, std::string_view> settings = dotenv_settings(head);
  for (; !settings.empty() && is_below(); ++at) {
    const auto& [path, keys] = *at;
    const auto is_set = [&](const std::string& key) { return settings.contains(key); };
    if (std::ranges::none_of(keys, is_set) || path.parent_path() != directory) continue;
    // A draft may have new values only.
    if (is_new) return Secret::dotenv;
    const Snapshot original = Snapshot::of(path, config::limits::stand_in_bytes);
    for (const SettingLine& line : setting_lines(Secret::dotenv, original.content)) {
      const auto same = settings.find(line.key);
      if (same != settings.end() && same->second == line.value &&
          line.value.size() >= config::limits::shortest_secret_bytes &&
          std::ranges::count(keys, line.key) > 0) {
        return Secret::dotenv;
      }
    }
  }
  return Secret::none;
}

void Secrets::adopt(const std::string& identity, Secret format) {
  inodes_.insert(sys::FieldReader::parse(identity));
  adopted_[identity] = format;
}

}  // namespace devbox::workspace
