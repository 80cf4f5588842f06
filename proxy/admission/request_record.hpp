#pragma once

#include "proxy/admission/services.hpp"

namespace devbox::proxy {

/// What has passed so far.
struct Traffic {
  int status = 0;  ///< The one that the client got.
  std::uint64_t head_bytes_up = 0;
  std::uint64_t bytes_up = 0;
  std::uint64_t bytes_down = 0;
};

/// The log's record of one request or tunnel. It is completed when it is destroyed.
class RequestRecord : public OpenRecord {
 public:
  /// `destination` is nothing only for a request that names none, which can only `fail`.
  RequestRecord(Client& client, std::optional<Destination> destination);
  RequestRecord(const RequestRecord&) = delete;
  RequestRecord& operator=(const RequestRecord&) = delete;
  ~RequestRecord() override;

  Client& client() const { return client_; }
  Services& services() const { return client_.services; }
  const Destination& destination() const { return *destination_; }
  const std::optional<Destination>& known_destination() const { return destination_; }
  /// The destination, with the method and target of `set_line`.
  config::Access access() const;

  void set_line(std::string_view method, std::string_view target);
  /// Names what the request does, as words of the form `KIND:NAME`. At any time before the end.
  void set_operation(std::string operation);
  /// The same for operations that the policy may rely on. `problem` says why some are missing.
  void set_operations(config::Operations operations, std::string problem = {});
  const std::string& operation_problem() const { return operation_problem_; }
  Traffic& traffic() { return traffic_; }
  /// Puts this in the record, in place of the verdict's reason, unless there is a failure.
  void note(std::string_view reason, std::string detail);

  /// Logs what has passed so far, if more has since the last time.
  void log_progress() final;

  /// Only the first failure counts.
  void fail(Failure failure);
  const std::optional<Failure>& failure() const { return failure_; }
  /// Waits for the name of the client's process, which a record that fails at once would lack.
  Task<> await_process(Wakeup& wakeup);

 private:
  friend class Permit;

  audit::Attempt attempt() const;

  Client& client_;
  std::optional<Destination> destination_;
  std::string method_;
  std::string target_;
  std::string operation_;
  config::ApiSet read_apis_;
  std::string operation_problem_;
  bool operation_is_late_ = false;  ///< The logged attempt lacks it.
  Clock::time_point start_ = Clock::now();
  std::optional<audit::Writer::Id> id_;  ///< Set once the attempt has gone to the log.
  std::optional<ResolvedAddress> address_;
  Traffic traffic_;
  std::uint64_t logged_bytes_ = 0;
  std::optional<Failure> failure_;
  std::string_view noted_reason_;
  std::string noted_detail_;
};

}  // namespace devbox::proxy
