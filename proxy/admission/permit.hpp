#pragma once

#include <span>

#include "proxy/admission/request_record.hpp"
#include "proxy/http/overrides.hpp"

/// The way out, for requests and tunnels alike. Each step takes what only the step before it can
/// make: `Allowed` by name, a `Permit` once that is in the log, a `VettedEndpoint` to dial. A step
/// that returns nothing has told the record why.
namespace devbox::proxy {

/// A request or tunnel that the policy, or an approval, allows by name.
class Allowed {
 public:
  /// `lines` are those that an origin may serve in place of the record's, which must all be
  /// allowed. They and `record` must outlive the result and its permit.
  static Task<std::optional<Allowed>> decide(RequestRecord& record,
                                             std::span<const RequestLine> lines, Wakeup& wakeup);

 private:
  friend class Permit;

  Allowed(RequestRecord& record, std::span<const RequestLine> lines);

  /// The verdict on the worst of the lines, which becomes the record's.
  config::Verdict evaluate();

  RequestRecord* record_;
  std::span<const RequestLine> lines_;
  std::shared_ptr<const config::NetworkPolicy> policy_;
  config::Verdict verdict_{};
  std::unique_ptr<Decision> approval_;  ///< Set if no rule names the request.
};

/// An address and port that passed both the name and the address check. Only a Permit makes one.
class VettedEndpoint {
 public:
  const ResolvedAddress& resolved() const { return resolved_; }
  SocketAddress socket_address() const { return {resolved_.address, port_}; }

 private:
  friend class Permit;

  VettedEndpoint(const ResolvedAddress& resolved, std::uint16_t port)
      : resolved_(resolved), port_(port) {}

  ResolvedAddress resolved_;
  std::uint16_t port_;
};

/// An allowed request or tunnel that is in the log. Nothing, not even a lookup, may leave for a
/// destination without one.
class Permit {
 public:
  /// Writes the attempt to the log, and waits until it is there.
  static Task<std::optional<Permit>> issue(Allowed allowed, Wakeup& wakeup);

  RequestRecord& record() const { return *allowed_.record_; }
  Services& services() const { return record().services(); }
  const Destination& destination() const { return record().destination(); }
  audit::Writer::Id log_id() const { return *record().id_; }

  /// Decides again if the policy has changed.
  bool still_valid() { return allowed_.policy_ == services().setup.policy || revalidate(); }

  /// The endpoints for those of the destination's `addresses` that may be dialled. Fails the record
  /// if all are refused.
  std::vector<VettedEndpoint> vet(std::span<const ResolvedAddress> addresses);
  /// The endpoints of a company proxy, whose own addresses the user has chosen. It picks among the
  /// destination's `addresses` by itself, so one refusal fails the record.
  std::vector<VettedEndpoint> vet_via(const CompanyProxy& proxy,
                                      std::span<const ResolvedAddress> proxy_addresses,
                                      std::span<const ResolvedAddress> addresses);
  /// Notes the origin's address, for the log and for `still_valid`.
  void connected(const VettedEndpoint& endpoint) { record().address_ = endpoint.resolved(); }
  /// Does the same for a pooled connection. False if it may not be used.
  bool reuse(const UpstreamConnection& upstream);
  /// Nothing behind a company proxy.
  const std::optional<ResolvedAddress>& address() const { return record().address_; }

 private:
  explicit Permit(Allowed allowed) : allowed_(std::move(allowed)) {}

  bool revalidate();
  config::Verdict evaluate(const ResolvedAddress& resolved) const;
  void refuse(const ResolvedAddress& resolved);

  Allowed allowed_;
};

}  // namespace devbox::proxy
