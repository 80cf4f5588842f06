#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/trust/trust.hpp"

/// What a `.devbox.json` restricts. A file that grants nothing needs no trust, so the gate lets no
/// change pass that restricts less. Where a record of lost restrictions exists, as version 1 of the
/// state has them, they stay in force until the user accepts the loss.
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

/// Whether `after` lacks a restriction that `before` has, or is no JSON. It reads no file.
bool loses_restrictions(std::string before, std::string after);

/// The losses from the root down to the current directory, where `files` are what stands there.
std::vector<Loss> find_losses(const Locations& locations, const std::vector<ProjectFile>& files);

void accept_loss(const Locations& locations, const Loss& loss);

/// Puts the lost restrictions back in force, with a note. This can only tighten `draft`.
void merge_loss(Draft& draft, const Loss& loss, const Locations& locations,
                const Selection& selection, std::vector<Entry>* entries);

}  // namespace devbox::config
