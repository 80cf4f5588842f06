// What is masked before the command starts. masks_review.cpp has the rest.

#include "sandbox/guard/masks.hpp"

#include <dirent.h>
#include <fmt/core.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/fields.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

constexpr std::string_view memory_format = "devbox masks 1";

bool is_git_crypt_key(std::string_view directory) {
  return directory.ends_with("/.git/git-crypt/keys");
}

bool is_ssh_directory(std::string_view directory) { return directory.ends_with("/.ssh"); }

bool is_public_key_name(std::string_view name) { return name.ends_with(".pub"); }

std::vector<std::string> last_parts(const std::vector<std::string>& globs) {
  std::vector<std::string> parts;
  parts.reserve(globs.size());
  for (const Path glob : globs) parts.push_back((glob / "").parent_path().filename());
  return parts;
}

}  // namespace

Masks::Masks(Site& site)
    : site_(site),
      hidden_names_(last_parts(site.plan.hide), {}),
      reveal_(site.plan.reveal, site.plan.locations.project),
      authorship_(site.files.state / "made") {
  const std::string bytes = read_own_file(site.files.state / "masked");
  sys::FieldReader reader{bytes};
  if (reader.text() != memory_format) return;
  while (reader.has_more()) {
    const std::string identity(reader.text());
    remembered_[identity] = reader.text();
    inodes_.insert(sys::FieldReader::parse(identity));
  }
}

bool Masks::is_notable(const Tree::Entry& entry) const {
  const auto suggests_secret = [&] {
    return is_secret_name(entry.name) || is_key_like_name(entry.name) ||
           is_public_key_name(entry.name) || is_ssh_directory(entry.directory);
  };
  return (entry.type != DT_DIR && suggests_secret()) ||
         site_.hide.matches(entry.directory, entry.name) || inodes_.contains(entry.inode) ||
         is_git_crypt_key(entry.directory);
}

bool Masks::may_be_key(const Path& path) const {
  return is_key_like_name(path.filename().native()) || paired_.contains(path) ||
         is_ssh_directory(path.parent_path().native());
}

std::optional<Path> Masks::key_beside(const Path& path) {
  if (!is_public_key_name(path.native())) return std::nullopt;
  Path key = Path(path).replace_extension();
  if (paired_.size() >= config::limits::masked_files) paired_.clear();
  paired_.insert(key);
  return Snapshot::glance(key).is_file() ? std::optional(std::move(key)) : std::nullopt;
}

bool Masks::is_harmless(const Path& path, std::string_view content) const {
  const std::string name = path.filename();
  if (site_.hide.covers(path, site_.root_of(path))) return false;
  if (!is_secret_name(name)) return !is_private_key(content);
  // A dotenv file may hold a certificate among its passwords.
  return name.find_first_of(".#") != 0 && is_public_pem(content);
}

std::set<Path> Masks::candidates(const Tree::Findings& findings) {
  std::set<Path> paths = findings.notable;
  for (const Path& path : findings.notable) {
    if (auto key = key_beside(path)) paths.insert(std::move(*key));
  }
  if (site_.plan.hide.empty()) return paths;
  // Parents come first, so each name meets the globs once.
  std::unordered_map<std::string_view, bool> hidden;
  for (const std::string_view directory : findings.directories) {
    const std::size_t slash = directory.rfind('/');
    const auto parent = hidden.find(directory.substr(0, slash));
    const bool covered =
        parent == hidden.end()
            ? site_.hide.covers(directory, site_.root_of(directory))
            : parent->second || site_.hide.matches(parent->first, directory.substr(slash + 1));
    hidden.emplace(directory, covered);
    if (!covered || has(directory) || lies_in_mask(directory)) continue;
    for (Path& child : sys::children_of(directory)) paths.insert(std::move(child));
  }
  return paths;
}

void Masks::add(const Path& path, const Path& first_path) {
  if (masks_.size() >= config::limits::masked_files) {
    throw sys::Error(fmt::format("more than {} files are to be masked, the last of them {}",
                                 config::limits::masked_files, site_.report.name(path)),
                     "narrow \"fs.hide\", or put directories of test keys into \"fs.reveal\"");
  }
  Snapshot original = Snapshot::of(path);
  const std::string content = std::exchange(original.content, {});
  masks_[path] = {stand_in(first_path.filename().native(), content), original, first_path};
}

void Masks::add_directory(const Path& path, const Path& first_path) {
  // git would take the files of a directory that looks empty for deleted.
  const git::Index* index = site_.index_of(path);
  const bool tracked = index && index->tracks_below(path.lexically_relative(index->work_tree()));
  if (!tracked && site_.plan.reveal.empty()) return add(path, first_path);
  for (const Path& child : sys::children_of(path)) {
    if (reveal_.covers(child, path)) continue;
    const Snapshot found = Snapshot::glance(child);
    if (S_ISDIR(found.mode)) add_directory(child, child);
    if (found.is_file()) add(child, child);
  }
}

bool Masks::lies_in_mask(const Path& path) const {
  const auto next = masks_.lower_bound(path);
  return next != masks_.begin() && sys::is_within(path, std::prev(next)->first);
}

bool Masks::is_open_to_mask(const Path& path) const {
  return !has(path) && !reveal_.covers(path, site_.root_of(path)) && !lies_in_mask(path);
}

void Masks::consider(const Path& path) {
  const Path root = site_.root_of(path);
  const Snapshot found = Snapshot::glance(path);
  if (!found.exists() || !is_open_to_mask(path)) return;
  const auto earlier = remembered_.find(found.identity);
  const bool known = earlier != remembered_.end();
  const Path first_path = known ? earlier->second : path;
  const bool hidden = site_.hide.covers(path, root) || first_path != path ||
                      is_git_crypt_key(path.parent_path().native());
  const bool named = !root.empty() &&
                     (known || is_secret_name(path.filename().native()) || may_be_key(path)) &&
                     (known || (!is_dependency(path, root) && !has_component(path, ".git")));
  if (!hidden && !named) return;

  const Path end = found.is_link() ? sys::ResolvedPath::of(path).end : path;
  if (end != path && (site_.root_of(end).empty() || reveal_.covers(end, site_.root_of(end))))
    return;
  const Snapshot target = Snapshot::of(end);
  if (S_ISDIR(target.mode) && hidden) add_directory(end, first_path);
  if (!hidden && authorship_.remembers(end, target) && !site_.is_tracked(end)) return;
  if (target.is_file() && (hidden || !is_harmless(path, target.content))) {
    add(end, first_path);
    if (end != path) masks_[end].first_path = end;
  }
}

void Masks::use_committed_content() {
  std::vector<Path> files;
  for (const auto& [path, mask] : masks_) {
    if (mask.original.is_file()) files.push_back(path);
  }
  for (auto& [path, content] : site_.committed(files)) {
    Mask& mask = masks_.at(path);
    mask.tracked = true;
    mask.secret = Snapshot::of(path).content != content;
    mask.content = std::move(content);
  }
}

bool Masks::add_hard_links() {
  std::map<std::string, Path> first_paths;
  std::unordered_set<ino_t> inodes;
  for (const auto& [path, mask] : masks_) {
    // Every name of a remembered file is notable.
    if (!mask.original.has_other_names || remembered_.contains(mask.original.identity)) continue;
    first_paths.emplace(mask.original.identity, mask.first_path);
    inodes.insert(mask.original.inode);
  }
  if (inodes.empty()) return false;
  Tree tree([&](const Tree::Entry& entry) { return inodes.contains(entry.inode); });
  for (const Path& path : tree.scan(site_.plan.masked).notable) {
    const auto first = first_paths.find(Snapshot::glance(path).identity);
    if (first != first_paths.end() && is_open_to_mask(path)) add(path, first->second);
  }
  return true;
}

bool Masks::choose(const std::set<Path>& found) {
  masks_.clear();
  for (const Path& path : found) {
    if (sys::is_within_any(path, site_.files.records)) continue;
    consider(path);
    if (const auto key = key_beside(path)) consider(*key);
  }
  // Toolchains are not scanned, but a path that is spelled out needs no search.
  for (const Path path : site_.plan.hide) {
    if (path.is_absolute() && site_.root_of(path).empty())
      consider(sys::ResolvedPath::of(path).end);
  }
  const bool linked = add_hard_links();
  use_committed_content();
  for (const Mount& mount : site_.files.mounts) {
    if (mount.kind != Mount::Kind::cover) continue;
    Snapshot original = Snapshot::glance(mount.target);
    original.mode = S_IFREG | mount.mode;
    masks_[mount.target] = {mount.content, original, mount.target, false, false, true};
  }
  return linked;
}

void Masks::put(const Path& path, const Mask& mask) {
  if (S_ISDIR(mask.original.mode)) {
    site_.mounter->cover_directory(path);
  } else {
    site_.mounter->cover(path, mask.content, mask.original.mode);
  }
}

bool Masks::is_forks_own(const Path& path) const {
  for (std::size_t i = 0; i < site_.plan.fork_changes.size(); ++i) {
    const Path& tree = site_.plan.forked[i];
    if (!sys::is_within(path, tree)) continue;
    return Snapshot::glance(site_.plan.fork_changes[i] / path.lexically_relative(tree)).exists();
  }
  return false;
}

void Masks::apply() {
  for (auto& [path, mask] : masks_) {
    // The fork's version hides the host's for good, and holds only what a sandbox wrote.
    if (mask.tracked && mask.first_path == path && is_forks_own(path)) mask.lifted = true;
    if (!mask.planned && !mask.lifted) put(path, mask);
  }
  announce();
  remember();
}

void Masks::announce() {
  std::set<Path> told;
  for (const auto& [identity, path] : remembered_) told.insert(path);
  std::vector<std::string> fresh;
  std::vector<std::string> tracked;
  for (const auto& [path, mask] : masks_) {
    if (mask.planned || mask.lifted || told.contains(path)) continue;
    (mask.tracked ? tracked : fresh).push_back(site_.report.name(path));
  }
  constexpr std::string_view remedy = R"(to show one, list it under "fs": {"reveal": [...]})";
  if (!fresh.empty()) {
    site_.report.add("masks", "new",
                     fmt::format("masked {}; {} in .devbox.json", Report::list(fresh), remedy));
  }
  if (!tracked.empty()) {
    site_.report.add(
        "masks", "tracked",
        fmt::format("git tracks {}: the sandbox sees the committed content, since the history "
                    "exposes it anyway; {}",
                    Report::list(tracked), remedy));
  }
}

void Masks::remember() {
  std::map<std::string, Path> now = retired_;
  for (const auto& [identity, path] : remembered_) {
    if (site_.root_of(path).empty()) now[identity] = path;
  }
  for (const auto& [path, mask] : masks_) {
    if (mask.planned || mask.lifted) continue;
    now[mask.original.identity] = mask.first_path;
    inodes_.insert(mask.original.inode);
  }
  if (now == remembered_) return;
  remembered_ = std::move(now);
  sys::FieldWriter writer;
  writer.text(memory_format);
  for (const auto& [identity, path] : remembered_) writer.text(identity).text(path.native());
  write_own_file(site_.files.state / "masked", writer.bytes);
}

std::vector<Path> Masks::paths() const {
  std::vector<Path> result;
  result.reserve(masks_.size());
  for (const auto& [path, mask] : masks_) result.push_back(path);
  return result;
}

std::vector<Path> Masks::paths_and_drafts() const {
  std::vector<Path> result = paths();
  result.insert(result.end(), drafts_.begin(), drafts_.end());
  return result;
}

std::vector<Path> Masks::secrets() const {
  std::vector<Path> result;
  for (const auto& [path, mask] : masks_) {
    if (mask.secret && mask.original.is_file()) result.push_back(path);
  }
  return result;
}

bool Masks::any_tracked() const {
  return std::ranges::any_of(masks_, [](const auto& entry) { return entry.second.tracked; });
}

bool Masks::holds(const Path& path) const {
  const auto found = masks_.find(path);
  return found != masks_.end() && !found->second.lifted;
}

}  // namespace devbox::sandbox
