#include "proxy/admission/owner_queries.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "sys/message.hpp"

namespace devbox::proxy {
namespace {

OwnerQuery::End end_at(const config::Address& address, std::uint16_t port) {
  OwnerQuery::End end{.port = port, .is_v4 = address.is_v4()};
  std::ranges::copy(address.bytes(), end.address.begin());
  return end;
}

config::Address address_of(const OwnerQuery::End& end) {
  return config::Address(std::span(end.address).first(end.is_v4 != 0 ? 4 : 16));
}

/// The process's number and then its command, which is empty if there is no process.
std::string answer_to(const OwnerQuery& query, const FindOwner& find) {
  std::optional<audit::Process> process;
  try {
    process = find({query.is_tcp != 0, address_of(query.source), query.source.port,
                    address_of(query.destination), query.destination.port});
  } catch (const std::exception&) {
    process.reset();
  }
  const auto [pid, command] = process.value_or(audit::Process{});
  return std::string(reinterpret_cast<const char*>(&pid), sizeof pid) + command;
}

}  // namespace

OwnerQuery OwnerQuery::about(const Flow& flow) {
  return {end_at(flow.source, flow.source_port), end_at(flow.destination, flow.destination_port),
          flow.tcp};
}

std::optional<audit::Process> read_owner_answer(std::string_view packet) {
  audit::Process process{};
  if (packet.size() <= sizeof process.pid) return std::nullopt;
  std::memcpy(&process.pid, packet.data(), sizeof process.pid);
  process.command = packet.substr(sizeof process.pid);
  return process;
}

void answer_owner_queries(int socket, const FindOwner& find) {
  OwnerQuery query{};
  while (TEMP_FAILURE_RETRY(::recv(socket, &query, sizeof query, MSG_TRUNC)) == sizeof query) {
    if (!sys::send_message(socket, answer_to(query, find))) return;
  }
}

}  // namespace devbox::proxy
