#include "proxy/capturing_leg.hpp"

namespace devbox::proxy {

void CapturingLeg::start(Passage& passage, const Head& request) {
  log_ = passage.services().setup.log;
  record_ = passage.record();
  copy(audit::Side::request, request);
}

Part CapturingLeg::receive() {
  const Part part = client_.receive();
  copy(audit::Side::request, part);
  return part;
}

void CapturingLeg::send(const Part& part) {
  copy(audit::Side::response, part);
  client_.send(part);
}

void CapturingLeg::copy(audit::Side side, const Head& head) {
  for (const auto [name, value] : head.fields) log_->capture_field(record_, side, name, value);
}

void CapturingLeg::copy(audit::Side side, const Part& part) {
  if (log_ == nullptr) return;
  if (part.kind == Part::head && !part.message->is_interim()) copy(side, *part.message);
  if (part.kind == Part::data) log_->capture_body(record_, side, part.bytes);
}

}  // namespace devbox::proxy
