#pragma once

#include "proxy/http/http_stream.hpp"
#include "proxy/http/route.hpp"

namespace devbox::proxy {

/// Some clients show an error's words only if they come as their own servers send them.
enum class RefusalFormat { text, json, aws_xml };

struct OwnReply {
  int status;
  std::string_view type;
  std::string body;
  std::string phrase = {};  ///< Empty for the usual one, with the failure's reason.
};

/// Queues a reply that a filter has worded for `failure`.
void send_own_reply(HttpStream& downstream, const Head& request, const Failure& failure,
                    const OwnReply& own);

/// Queues devbox's own answer to `request`: who refused or failed it, why, and what to do.
void send_refusal(HttpStream& downstream, const Head& request,
                  const std::optional<Destination>& destination, const Failure& failure,
                  RefusalFormat format = RefusalFormat::text);

}  // namespace devbox::proxy
