#pragma once

#include <string>

#include "audit/ship/deadline.hpp"
#include "audit/ship/settings.hpp"

namespace devbox::audit {

struct OtlpReply {
  /// The statuses that OTLP lets a client retry.
  bool may_retry() const { return status == 429 || (status >= 502 && status <= 504); }

  long status = 0;
  std::chrono::seconds retry_after{};
  std::uint64_t rejected = 0;  ///< Records of a partial success, which must not be sent again.
  std::string message;         ///< The collector's own words on them.
};

/// Posts an export request in JSON, through the company proxy if there is one. Throws if no reply
/// comes. libcurl is loaded on the first call.
OtlpReply post_otlp(const ShipSettings& settings, std::string_view body, StopDeadline& deadline);

}  // namespace devbox::audit
