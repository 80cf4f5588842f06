#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/locations.hpp"

namespace devbox::cli {

/// The held changes in `devbox watch`: a list, and the diff of the selected one. That diff stays as
/// it was shown whatever the sandbox writes, and only that very version can be accepted.
class HeldPanel {
 public:
  /// Adds a project whose changes are listed.
  void follow(const config::Locations& locations);
  /// Reads the changes again if they may differ. Returns what went wrong, if anything.
  std::string refresh();

  /// A line for each change. Not yet made printable.
  std::vector<std::string> summary() const;
  /// Exactly `rows` lines, made inert and coloured for standard output.
  std::vector<std::string> draw(std::size_t rows, std::size_t columns);

  /// Selects the change so many rows on, and shows it as it is now.
  void select(int rows);
  void scroll(int pages);
  void accept();
  void drop();

  std::vector<std::string> messages;

 private:
  struct Key {
    bool operator==(const Key&) const = default;

    sys::Path project;
    std::string profile;
    sys::Path path;
  };
  struct Entry {
    Key key;
    std::string line;
    std::string version;  ///< A digest of both sides.
  };
  struct Shown {
    Entry entry;
    std::string patch;
    std::size_t page = 0;
  };
  using Clock = std::chrono::steady_clock;

  std::string stamps() const;
  void decide(bool accepts);
  void draw_patch(std::vector<std::string>& lines, std::size_t rows, std::size_t columns);

  std::map<sys::Path, config::Locations> projects_;
  std::vector<Entry> entries_;
  std::optional<Shown> shown_;
  std::string stamps_;
  Clock::time_point not_before_;
  Clock::time_point not_after_;
};

}  // namespace devbox::cli
