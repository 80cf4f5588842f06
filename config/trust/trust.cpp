#include "config/trust/trust.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "config/limits.hpp"
#include "config/schema/merge.hpp"
#include "config/trust/work_trees.hpp"
#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/shortage.hpp"

namespace devbox::config {
namespace {

std::string name_of(const sys::Path& file, const Locations& locations) {
  return file.parent_path() == locations.directory ? file.filename().native()
                                                   : display_path(file, locations);
}

std::string member(const Json& record, std::string_view name) {
  const Json* json = record.find(name);
  if (json == nullptr) return {};
  return json->kind == Json::Kind::array ? json->dump() : json->text;
}

/// A damaged record trusts nothing, and the next `devbox trust` replaces it.
std::optional<Json> read_record(const sys::Path& path) {
  try {
    auto text = sys::read_file(path, 64 * limits::config_bytes, sys::Links::follow);
    if (text) return Document(path, std::move(*text)).root();
    return std::nullopt;
  } catch (const sys::Shortage&) {
    throw;
  } catch (const sys::Error&) {
    return std::nullopt;
  }
}

/// Whether `record` was made for the directory and repository that hold `file` now.
bool is_about(const Json& record, const sys::Path& file) {
  const DirectoryIdentity identity = DirectoryIdentity::of(file.parent_path());
  const std::string repository = member(record, "repository");
  return member(record, "version") == "1" && member(record, "directory") == identity.directory &&
         (repository.empty() || repository == identity.repository);
}

/// Whether `content` is trusted at the same place in another work tree of the project's repository,
/// and each path that it names leads to the same place there, or to that work tree's own.
bool is_trusted_in_twin(const Locations& locations, const sys::Path& file, std::string_view content,
                        const std::vector<sys::Path>& targets) {
  if (!sys::is_within(file, locations.project)) return false;
  for (const sys::Path& tree : other_work_trees(locations.project)) {
    const auto moved = [&](const sys::Path& path) {
      return (tree / path.lexically_relative(locations.project) / "")
          .lexically_normal()
          .parent_path();
    };
    const auto record = read_record(trust_record(locations, moved(file)));
    const Json* trusted = record ? record->find("targets") : nullptr;
    if (trusted == nullptr || !is_about(*record, moved(file)) ||
        member(*record, "sha256") != sys::sha256_hex(content))
      continue;
    const auto is_same = [&](const sys::Path& own, const Json& theirs) {
      return own == theirs.text ||
             (sys::is_within(own, locations.project) && moved(own) == theirs.text);
    };
    if (std::ranges::equal(targets, trusted->items, is_same)) return true;
  }
  return false;
}

/// A `devbox allow` beside this one changes the file and its record one after the other. So a
/// mistake or a lack of trust counts only if the file still reads the same afterwards.
std::optional<ProjectFile> read_project_file(const Locations& locations, const sys::Path& path) {
  const auto read = [&] { return sys::read_file(path, limits::config_bytes, sys::Links::refuse); };
  for (int tries = 10;; --tries) {
    const auto content = read();
    if (!content) return std::nullopt;
    const auto is_final = [&] { return tries == 0 || read() == content; };
    try {
      ProjectFile file(locations, path, *content);
      if (file.is_trusted() || is_final()) return file;
    } catch (const sys::Error&) {
      if (is_final()) throw;
    }
  }
}

}  // namespace

ProjectFile::ProjectFile(const Locations& locations, sys::Path path, std::string content)
    : path_(std::move(path)), document_(name_of(path_, locations), std::move(content)) {
  const Layer layer{Origin::project, document_, locations, path_.parent_path()};
  const auto record = read_record(trust_record(locations, path_));
  if (record && is_about(*record, path_)) {
    const std::string digest = sys::sha256_hex(document_.source());
    const bool same = member(*record, "sha256") == digest || member(*record, "before") == digest;
    standing_ = same ? Standing::moved_links : Standing::changed;
    if (same) take_stock(survey_layer(layer, Rules::skipped));
    if (same && member(*record, "targets") == targets_) standing_ = Standing::trusted;
  }
  if (is_trusted()) return;
  Survey survey = survey_layer(layer);
  const std::vector<sys::Path> targets = survey.targets;
  take_stock(std::move(survey));
  if (!grants_.empty() && is_trusted_in_twin(locations, path_, document_.source(), targets))
    standing_ = Standing::trusted;
}

void ProjectFile::take_stock(Survey survey) {
  std::erase_if(survey.entries, [](const Entry& entry) { return !entry.grant; });
  grants_ = std::move(survey.entries);
  Json targets{Json::Kind::array};
  for (const sys::Path& target : survey.targets) {
    targets.items.push_back({Json::Kind::string, target});
  }
  targets_ = targets.dump();
}

std::string_view ProjectFile::distrust() const {
  switch (standing_) {
    case Standing::unknown: return "is not trusted";
    case Standing::changed: return "has changed since it was trusted";
    case Standing::moved_links: return "names a path that leads elsewhere than when it was trusted";
    case Standing::trusted: break;
  }
  return {};
}

void ProjectFile::trust(const Locations& locations) { record(locations, {}); }

void ProjectFile::trust_beside(const Locations& locations, const ProjectFile& before) {
  record(locations, sys::sha256_hex(before.document_.source()));
}

void ProjectFile::record(const Locations& locations, const std::string& other_digest) {
  const DirectoryIdentity identity = DirectoryIdentity::of(path_.parent_path());
  const sys::Path record = trust_record(locations, path_);
  sys::make_private_directories(record.parent_path());
  sys::replace_file(record,
                    fmt::format(R"({{"version": 1, "path": {}, "sha256": "{}", "directory": "{}", )"
                                R"("repository": "{}", "targets": {}, "before": "{}"}})"
                                "\n",
                                json_string(path_.native()), sys::sha256_hex(document_.source()),
                                identity.directory, identity.repository, targets_, other_digest),
                    0600, sys::Links::follow);
  standing_ = Standing::trusted;
}

std::vector<sys::Path> project_file_places(const Locations& locations) {
  std::vector<sys::Path> places;
  sys::Path directory;
  for (const sys::Path& part : locations.directory) {
    directory /= part;
    places.push_back(directory / project_file_name);
  }
  return places;
}

std::vector<sys::Path> find_project_files(const Locations& locations,
                                          std::vector<std::string>* notes) {
  std::vector<sys::Path> paths;
  for (sys::Path& path : project_file_places(locations)) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) < 0) continue;
    if (status.st_uid == ::geteuid()) {
      paths.push_back(std::move(path));
    } else if (notes != nullptr) {
      notes->push_back(fmt::format("{} is ignored: it belongs to another user", path.native()));
    }
  }
  return paths;
}

std::vector<ProjectFile> read_project_files(const Locations& locations,
                                            std::vector<std::string>& notes,
                                            const sys::Path& except) {
  std::vector<ProjectFile> files;
  for (const sys::Path& path : find_project_files(locations, &notes)) {
    if (path == except) continue;
    if (auto file = read_project_file(locations, path)) files.push_back(std::move(*file));
  }
  return files;
}

ProjectFile read_policy_file(const Locations& locations, const std::string& typed) {
  const sys::Path path =
      sys::ResolvedPath::of(expand_path(typed, locations.home, locations.directory)).end;
  auto file = read_project_file(locations, path);
  if (!file)
    throw sys::Error("--policy: " + typed + " does not exist as a file",
                     "name one; a pipe will not do");
  return std::move(*file);
}

sys::Path find_lost_project_file(const Locations& locations) {
  for (const sys::Path& file : project_file_places(locations)) {
    const auto record = read_record(trust_record(locations, file));
    if (record && is_about(*record, file) && ::access(file.c_str(), F_OK) < 0) return file;
  }
  return {};
}

sys::Path trust_record(const Locations& locations, const sys::Path& file) {
  return locations.state / "trust" / (sys::sha256_hex(file.native()) + ".json");
}

}  // namespace devbox::config
