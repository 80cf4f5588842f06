#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "sys/descriptor.hpp"
#include "sys/error.hpp"
#include "sys/fields.hpp"

namespace devbox::sandbox {

/// A message that has arrived. It reads as a row of fields.
struct Received : sys::FieldReader {
  Received() = default;
  Received(Received&&) = default;

  std::vector<char> bytes;
  std::vector<sys::Descriptor> descriptors;
};

/// One end of a socket between devbox and a child of its own, for messages of any size. Any thread
/// may send.
class Link {
 public:
  /// A message of more than `limit` bytes counts as the other end's going, for which a call throws
  /// `gone`.
  Link(sys::Descriptor socket, std::size_t limit,
       sys::Error gone = sys::Error("the proxy has ended unexpectedly"))
      : socket_(std::move(socket)), limit_(limit), gone_(std::move(gone)) {}

  int descriptor() const { return socket_.get(); }

  /// False if the other end has gone. `descriptors` are two at most.
  bool send(const sys::FieldWriter& message, std::span<const int> descriptors = {});
  /// Nothing if the other end has gone. For one thread at a time.
  std::optional<Received> receive();

  /// Sends `request`, and returns the reply. Throws what the other end threw, or if it has gone.
  Received call(const sys::FieldWriter& request, std::span<const int> descriptors = {});
  /// Replies to a call with what `action` writes, or throws. False if the other end has gone.
  bool reply(const std::function<void(sys::FieldWriter&)>& action);

  /// Ends every wait, on both ends.
  void shut_down();

 private:
  sys::Descriptor socket_;
  std::size_t limit_;
  sys::Error gone_;
  std::mutex sending_;
  std::mutex calling_;
};

}  // namespace devbox::sandbox
