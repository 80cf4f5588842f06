#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "audit/event.hpp"
#include "audit/review/findings.hpp"

namespace devbox::audit {

/// Writes one self-contained HTML page as the records stream through. The page's script does the
/// searching and the sums.
class Report {
 public:
  using Write = std::function<void(std::string_view)>;

  struct About {
    std::string project;
    std::string note;
    std::vector<Event> events;
    std::vector<Finding> findings;
  };

  explicit Report(Write write);

  /// `fix` is the command that would allow a denied record, or empty.
  void add(const Record& record, std::string_view fix);
  void finish(const About& about);

 private:
  void write_data(std::string_view attribute, std::string_view json);
  void write_chunk();

  Write write_;
  std::string nonce_;
  Time last_time_;
  /// Of the chunk in the making: what rows share is stored once, as a kind that they refer to.
  std::unordered_map<std::string, std::size_t> kind_numbers_;
  std::string kinds_;
  std::string rows_;
};

}  // namespace devbox::audit
