#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "audit/file_access.hpp"
#include "audit/run_info.hpp"
#include "config/policy/verdict.hpp"

namespace devbox::audit {

/// The program behind a connection: never its arguments.
struct Process {
  int pid;
  std::string command;
};

/// What the sandbox tried, and the decision. Any bytes may stand in the views.
struct Attempt {
  bool allowed;
  std::string_view rule;
  std::string_view reason;  ///< A stable code.
  std::string_view detail;  ///< For people, where the code does not say enough.
  config::Protocol protocol;
  std::string_view method;
  std::string_view host;
  std::uint16_t port = 0;
  std::string_view target;  ///< Path and query. The writer drops the query's values.
  const Process* process = nullptr;
  std::string_view operation;
};

/// How an attempt ended.
struct Outcome {
  bool refused = false;   ///< A later check turned the decision into a denial.
  std::string_view rule;  ///< If set, replaces the attempt's; so do `reason` and `detail`.
  std::string_view reason;
  std::string_view detail;
  std::string_view address;
  int status = 0;
  std::uint64_t bytes_up = 0;
  std::uint64_t bytes_down = 0;
  std::uint64_t duration_us = 0;
  std::uint64_t head_bytes_up = 0;  ///< Of a request's line, fields and trailers.
  std::string_view operation;       ///< If it was not known at the attempt.
};

enum class Side { request, response };

/// Removes known secrets from a text.
using Censor = std::function<void(std::string&)>;

/// Appends one run's records to its log. Lines are buffered until `flush`. For one thread.
class Writer {
 public:
  using Id = std::uint64_t;

  /// How often to call `progress` and `write_counts`, so that a kill loses less than a second.
  static constexpr std::chrono::milliseconds count_interval{500};

  /// `directory` holds the logs of one project. Past half of `max_bytes`, short requests to a
  /// destination that is on record are only totalled. Past all of it, it `is_full`. 0 is no limit.
  Writer(const std::string& directory, const std::string& run, const RunInfo& info,
         std::uint64_t max_bytes = 0);
  ~Writer();

  Id begin(const Attempt& attempt);
  /// The address, status and byte counts of an attempt that goes on.
  void progress(Id id, const Outcome& so_far);
  void end(Id id, const Outcome& outcome);
  /// An attempt that is over at once: a denial, or a notice such as a published port.
  void whole(const Attempt& attempt, const Outcome& outcome);

  /// Denials that nobody has seen one by one.
  void count_denials(const Attempt& shared, std::uint64_t count);

  /// File records have an eighth of `max_bytes` to themselves, and take none of the requests' room.
  /// Past that they are only counted.
  void record_file(const FileAccess& access);

  /// Whether requests were counted or totalled, and wait for `write_counts`.
  bool has_counts() const;
  void write_counts();
  /// No attempt may `begin` then. Counts go on, in a reserve of a quarter of `max_bytes`.
  bool is_full() const;
  /// The reserve is used up too, so the run has to end.
  bool is_exhausted() const;

  /// Every text that the sandbox or an origin chose passes through `censor` before it is stored.
  void set_censor(Censor censor);

  /// Stores header fields, and this many bytes of each body, with the outcomes.
  void set_capture(bool headers, std::size_t body_bytes);
  bool captures() const;
  /// Between `begin` and `end`, with the message as the sandbox sent or sees it.
  void capture_field(Id id, Side side, std::string_view name, std::string_view value);
  void capture_body(Id id, Side side, std::string_view bytes);

  /// Hands the buffered lines to the kernel. If this fails, the attempts begun since the last
  /// flush are not on record and must not proceed. A later flush may succeed.
  [[nodiscard]] bool flush();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace devbox::audit
