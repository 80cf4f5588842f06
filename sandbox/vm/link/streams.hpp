#pragma once

#include <span>

#include "sandbox/vm/link/link.hpp"
#include "sandbox/vm/link/messages.hpp"

namespace devbox::sandbox::vm {

/// What the two ends of a stream say.
namespace stream {

struct Data {
  StreamId id;
  std::string bytes;
};
/// The receiver has passed on so many bytes, and has room for as many more.
struct Taken {
  StreamId id;
  std::uint32_t count;
};
/// The sender has no more.
struct End {
  StreamId id;
};
/// The sender has closed its descriptor, with one direction or both unfinished.
struct Cut {
  StreamId id;
};

}  // namespace stream

/// Joins descriptors on one side of a link to those on the other, with back-pressure, half-close
/// and resets. A slow reader holds up only its own stream.
class Streams {
 public:
  enum class Direction { read, write, both };
  /// Stands in for read(2).
  using Reader = std::function<ssize_t(int, std::span<char>)>;

  /// `link` must outlive it.
  explicit Streams(Link& link);

  /// `descriptor` may be one that blocks and that other processes share. An empty one, or one
  /// stream too many, is cut at once.
  void add(StreamId id, sys::Descriptor descriptor, Direction direction, Reader reader = {});
  void watch(Poller& poller);
  /// Sends what can be read now, as far as the peer has room.
  void pump(StreamId id);

  /// -1 once the stream is over.
  int descriptor(StreamId id) const;
  /// Whether bytes from the peer wait for the descriptor's reader.
  bool is_backlogged(StreamId id) const;
  /// Whether the descriptor has bytes, or an end, that the peer has not been sent.
  bool has_unread(StreamId id) const;
  std::uint64_t bytes_read(StreamId id) const;
  std::vector<StreamId> all() const;

 private:
  struct Stream {
    sys::Descriptor descriptor;
    Reader reader;
    bool reads;
    bool writes;
    bool blocks;
    std::uint64_t bytes_read = 0;
    std::size_t unconfirmed = 0;  ///< Sent, and not yet `Taken`.
    std::string unwritten;
    std::size_t written = 0;  ///< Since the last `Taken`.
    bool peer_ended = false;
    bool peer_cut = false;
  };

  Stream* find(StreamId id);
  const Stream* find(StreamId id) const;
  void flush(StreamId id);
  void cut(StreamId id);

  Link& link_;
  std::map<StreamId, Stream> streams_;
};

}  // namespace devbox::sandbox::vm
