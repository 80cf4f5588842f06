#pragma once

#include "proxy/leg.hpp"
#include "proxy/passage.hpp"

namespace devbox::proxy {

/// The client's leg, with a copy of what passes going to the log. It sits next to the client, so
/// it sees stand-ins and never the credentials that replace them.
class CapturingLeg final : public Leg {
 public:
  explicit CapturingLeg(Leg& client) : client_(client) {}

  /// Copies the head, and from now on the rest, to the record of an admitted passage.
  void start(Passage& passage, const Head& request);

  Part receive() override;
  void send(const Part& part) override;
  Io flush() override { return client_.flush(); }

 private:
  void copy(audit::Side side, const Head& head);
  void copy(audit::Side side, const Part& part);

  Leg& client_;
  audit::Writer* log_ = nullptr;
  audit::Writer::Id record_ = 0;
};

}  // namespace devbox::proxy
