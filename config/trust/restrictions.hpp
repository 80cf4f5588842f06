#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/trust/trust.hpp"

/// A sandbox can have git put an older `.devbox.json` in place, or none, and a file that grants
/// nothing needs no trust. So what the file restricts goes on record before a sandbox can change
/// it, and what it then loses stays in force until the user accepts the loss.
namespace devbox::config {

struct Draft;
struct Selection;

/// What a project file had on record and has no longer.
struct Loss {
  /// Each restriction as "KEY VALUE". Not yet made printable.
  std::vector<std::string> names() const;
  /// "FILE was changed, ...".
  std::string cause(const Locations& locations) const;
  /// That, what stays in force, and how to end it.
  std::string notice(const Locations& locations) const;

  sys::Path file;
  bool gone = false;               ///< The file itself.
  std::vector<Json> restrictions;  ///< Each is a policy with one value.
};

/// Adds what `content` restricts to the record of `file`. Content with a mistake restricts nothing.
void record_restrictions(const Locations& locations, const sys::Path& file, std::string content);

/// The same, for a caller that holds `lock_edits`.
void add_to_record(const Locations& locations, const ProjectFile& file);

bool has_record(const Locations& locations, const sys::Path& file);

/// What `file` has lost by now. The rest of its record is dropped, unless a sandbox can still
/// change the file.
Loss review_restrictions(const Locations& locations, const sys::Path& file,
                         const std::function<bool()>& can_change);

/// The losses from the root down to the current directory, where `files` are what stands there.
std::vector<Loss> find_losses(const Locations& locations, const std::vector<ProjectFile>& files);

void accept_loss(const Locations& locations, const Loss& loss);

/// Puts the lost restrictions back in force, with a note. This can only tighten `draft`.
void merge_loss(Draft& draft, const Loss& loss, const Locations& locations,
                const Selection& selection, std::vector<Entry>* entries);

}  // namespace devbox::config
