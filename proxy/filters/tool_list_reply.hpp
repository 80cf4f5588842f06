#pragma once

#include "proxy/forward/filter.hpp"
#include "proxy/io/memory_share.hpp"
#include "proxy/operations/tool_list.hpp"

namespace devbox::proxy {

/// Leaves the tools whose calls would be refused out of an MCP server's reply.
class ToolListReply final : HttpStream {
 public:
  /// Puts itself in front of the client, so it is for `Filter::before_send`.
  explicit ToolListReply(Request& request);

 private:
  Part receive() override { return client_.receive(); }
  void send(const Part& part) override;
  Io flush() override { return overflowed_ ? Io::failed : client_.flush(); }

  void send_head(Head head);
  bool keeps(std::string_view tool);

  RequestRecord& record_;
  HttpStream& client_;
  MemoryShare memory_;
  std::optional<operations::ToolListEditor> editor_;
  std::string withheld_;
  bool overflowed_ = false;
};

}  // namespace devbox::proxy
