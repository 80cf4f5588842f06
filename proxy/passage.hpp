#pragma once

#include <span>

#include "proxy/overrides.hpp"
#include "proxy/services.hpp"

namespace devbox::proxy {

/// One request or tunnel on its way out: the one place that judges it and keeps its record. The
/// record is completed when the passage is destroyed.
class Passage {
 public:
  /// `destination` is nothing only for a request that names none, which can only `fail`.
  Passage(Client& client, std::optional<Destination> destination, std::string_view method = {},
          std::string_view target = {});
  Passage(const Passage&) = delete;
  Passage& operator=(const Passage&) = delete;
  ~Passage();

  /// Judges by name and puts the attempt on record. Nothing, not even a lookup, may leave for the
  /// destination unless this returns true. If no rule names the request, `others` are the further
  /// readings of it that none names, and each needs a ruling of its own.
  Task<bool> admit(Wakeup& wakeup, std::span<const Override> others = {});
  /// Records a refusal that comes before any judging.
  Task<> refuse(Failure failure, Wakeup& wakeup);
  /// The refusal for an address that the name stands for, or nothing if it may be dialled.
  std::optional<Failure> vet(const Located& located) const;
  /// Judges again if the policy has changed.
  bool still_admitted();

  /// Only the first failure counts.
  void fail(Failure failure);
  const std::optional<Failure>& failure() const { return failure_; }

  /// Puts this in the record, in place of the verdict's reason, unless there is a failure.
  void note(std::string_view reason, std::string detail);

  Services& services() const { return client_.services; }
  const Destination& destination() const { return *destination_; }
  const std::optional<Destination>& known_destination() const { return destination_; }

  /// Only once it is admitted.
  audit::Writer::Id record() const { return *record_; }

  /// For the record.
  std::optional<Located> address;
  int status = 0;
  std::uint64_t bytes_up = 0;
  std::uint64_t bytes_down = 0;

 private:
  config::Access access() const;
  audit::Attempt attempt() const;
  Failure denial(const config::Verdict& verdict) const;
  Task<Ruling> ask(Wakeup& wakeup);
  /// Leaves the passage at the reading that was refused, if one was.
  Task<Ruling> ask_about_each(std::span<const Override> others, Wakeup& wakeup);

  Client& client_;
  std::optional<Destination> destination_;
  std::string method_;
  std::string target_;
  std::shared_ptr<const config::NetworkPolicy> policy_;
  Clock::time_point start_ = Clock::now();
  std::optional<audit::Writer::Id> record_;
  std::optional<Failure> failure_;
  std::string_view noted_reason_;
  std::string noted_detail_;
  bool admitted_as_unknown_ = false;
};

}  // namespace devbox::proxy
