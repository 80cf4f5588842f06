#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "sandbox/guard/fields.hpp"
#include "sys/descriptor.hpp"

namespace devbox::cli {

using sandbox::FieldReader;
using sandbox::FieldWriter;

/// A message that has arrived. It reads as a row of fields.
struct Received : FieldReader {
  Received() = default;
  Received(Received&&) = default;

  std::vector<char> bytes;
  std::vector<sys::Descriptor> descriptors;
};

/// One end of a socket between devbox and its proxy, for messages of any size. Any thread may send.
class Link {
 public:
  /// A message of more than `limit` bytes counts as the other end's going.
  Link(sys::Descriptor socket, std::size_t limit) : socket_(std::move(socket)), limit_(limit) {}

  /// To an end that has gone, it sends nothing. `descriptors` are two at most.
  void send(const FieldWriter& message, std::span<const int> descriptors = {});
  /// Nothing if the other end has gone. For one thread at a time.
  std::optional<Received> receive();

  /// Sends `request`, and returns the reply. Throws what the other end threw, or if it has gone.
  Received call(const FieldWriter& request, std::span<const int> descriptors = {});
  /// Replies to a call with what `action` writes, or throws.
  void reply(const std::function<void(FieldWriter&)>& action);

  /// Ends every wait, on both ends.
  void shut_down();

 private:
  sys::Descriptor socket_;
  std::size_t limit_;
  std::mutex sending_;
  std::mutex calling_;
};

}  // namespace devbox::cli
