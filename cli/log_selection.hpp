#pragma once

#include "audit/read/filter.hpp"
#include "audit/review/findings.hpp"
#include "cli/command.hpp"
#include "config/locations.hpp"
#include "runtime/log/directory.hpp"

namespace devbox::cli {

/// The flags that select projects and records, as typed.
struct SelectionFlags {
  audit::FilterFlags filter;
  bool all = false;
  std::string project;
};

/// Declares those that select records, for every command that reads the logs.
void declare_filter_flags(Command& command, SelectionFlags& flags);
/// Declares `--all` and `--project`.
void declare_project_flags(Command& command, SelectionFlags& flags);

/// The logs and the records that the flags ask for.
struct Selection {
  explicit Selection(const SelectionFlags& flags,
                     runtime::Related related = runtime::Related::or_path);

  /// Visits the records, oldest first.
  void read(const audit::Visit& visit) const;
  /// The logs of the runs, and those of the events between them.
  std::vector<audit::RunLog> logs_with_events() const;
  /// Oldest first.
  std::vector<audit::Event> events() const;
  /// For these projects. A host is new to them for a day.
  audit::Findings findings() const;
  /// For people: the project's path, or "all projects".
  std::string title() const;

  bool all;
  config::Locations locations;  ///< With `--project`, of that one.
  std::vector<audit::LogDirectory> directories;
  std::vector<audit::RunLog> logs;
  audit::Filter filter;
};

}  // namespace devbox::cli
