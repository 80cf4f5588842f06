#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/show/summary.hpp"

namespace devbox::cli {

/// A question as a run's control socket tells it.
struct AskedQuestion {
  std::string run;
  std::uint64_t id;
  std::string rule;
  std::string request;
  std::string command;
  std::string project;  ///< As the run's records have it.
};

/// What `devbox watch` shows. The cursor stays on its destination whatever arrives, so that a
/// sandbox cannot slip another under a key that is about to be pressed.
class Board {
 public:
  struct Destination {
    std::string rule;  ///< For all of it. Empty if no rule can name it.
    std::string name;
    audit::Totals totals;
    audit::Record last;
    std::string fix;  ///< The rule that its first denial calls for.
  };

  /// `fix` is the rule that would allow a denied record.
  void add(const audit::Record& record, const std::string& rule, const std::string& fix);
  /// Lists the destination of a record that has not ended.
  void note_open(const audit::Record& record, const std::string& rule);
  void move_cursor(int rows);
  Destination* selected();

  /// Exactly `rows` lines, made inert and coloured for standard output.
  std::vector<std::string> draw(std::size_t rows, std::size_t columns) const;

  std::string project;
  std::size_t live_runs = 0;
  std::optional<AskedQuestion> question;
  std::uint64_t open_questions = 0;
  std::vector<audit::Record> open_records;
  /// Of the records that have not ended.
  audit::Totals open_totals;
  std::vector<std::string> findings;
  std::vector<std::string> held;
  std::vector<std::string> messages;

 private:
  Destination& destination_of(const audit::Record& record, const std::string& rule);
  std::vector<const Destination*> sorted() const;
  void draw_findings(std::vector<std::string>& lines, std::size_t rows) const;
  void draw_held(std::vector<std::string>& lines, std::size_t rows) const;
  void draw_question(std::vector<std::string>& lines, std::size_t columns) const;
  void draw_destinations(std::vector<std::string>& lines, std::size_t rows,
                         std::size_t columns) const;
  void draw_recent(std::vector<std::string>& lines, std::size_t rows) const;
  std::vector<std::string> footer(std::size_t columns) const;

  std::map<std::string, Destination> destinations_;
  std::optional<std::string> cursor_;
  /// A ring, whose records keep their memory: a whole history passes through it.
  std::vector<audit::Record> recent_;
  std::size_t added_ = 0;
  audit::Totals totals_;
};

}  // namespace devbox::cli
