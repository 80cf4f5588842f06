#pragma once

#include <string>
#include <vector>

#include "config/json.hpp"
#include "config/locations.hpp"
#include "config/schema/entry.hpp"

namespace devbox::config {

struct Survey;

/// A `.devbox.json` with a given content, checked and compared with what the user has trusted.
class ProjectFile {
 public:
  /// Throws for a mistake in `content`, which need not be what `path` holds now.
  ProjectFile(const Locations& locations, sys::Path path, std::string content);

  const sys::Path& path() const { return path_; }
  const Document& document() const { return document_; }
  /// What it says that could widen the sandbox. Of a file that was trusted before, less
  /// `network.allow`.
  const std::vector<Entry>& grants() const { return grants_; }

  /// Whether the user has trusted this content, with these link targets, in this very directory or
  /// another work tree of its repository.
  bool is_trusted() const { return standing_ == Standing::trusted; }
  /// Why not, as a phrase that follows the file's name.
  std::string_view distrust() const;

  /// Records this content as trusted, in place of any other.
  void trust(const Locations& locations);
  /// The same, but `before` stays trusted until the next `trust`: whichever of the two an edit that
  /// is cut short leaves in the file is good. They must name the same paths.
  void trust_beside(const Locations& locations, const ProjectFile& before);

 private:
  enum class Standing { unknown, changed, moved_links, trusted };

  void take_stock(Survey survey);
  void record(const Locations& locations, const std::string& other_digest);

  sys::Path path_;
  Document document_;
  std::vector<Entry> grants_;
  std::string targets_;  ///< As a JSON list.
  Standing standing_ = Standing::unknown;
};

/// Where project files can stand, from the root down to the current directory.
std::vector<sys::Path> project_file_places(const Locations& locations);

/// The user's project files from the root down to the current directory. Files of other users are
/// left out, and named in `notes`.
std::vector<sys::Path> find_project_files(const Locations& locations,
                                          std::vector<std::string>* notes = nullptr);

/// Reads them, but for `except`.
std::vector<ProjectFile> read_project_files(const Locations& locations,
                                            std::vector<std::string>& notes,
                                            const sys::Path& except = {});

/// The file that `--policy` names, known by its path without links.
ProjectFile read_policy_file(const Locations& locations, const std::string& typed);

/// The place of a project file, here or above, that the user trusted in this very directory and
/// that is missing now. Empty if there is none.
sys::Path find_lost_project_file(const Locations& locations);

/// Where the trust in `file` is recorded. Removing the record withdraws it.
sys::Path trust_record(const Locations& locations, const sys::Path& file);

}  // namespace devbox::config
