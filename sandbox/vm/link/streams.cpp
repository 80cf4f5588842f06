#include "sandbox/vm/link/streams.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <climits>

#include "config/limits.hpp"

namespace devbox::sandbox::vm {
namespace {

constexpr std::size_t window = config::limits::vm_stream_bytes;

}  // namespace

Streams::Streams(Link& link) : link_(link) {
  // A message for a stream that is over here has crossed the `Cut` that says so.
  link.on<stream::Data>([this](const stream::Data& data) {
    Stream* stream = find(data.id);
    if (stream == nullptr) return;
    if (!stream->writes || stream->peer_ended ||
        stream->written + stream->unwritten.size() + data.bytes.size() > window) {
      throw sys::ipc::Malformed();
    }
    stream->unwritten += data.bytes;
    flush(data.id);
  });
  link.on<stream::Taken>([this](stream::Taken taken) {
    Stream* stream = find(taken.id);
    if (stream == nullptr) return;
    if (taken.count > stream->unconfirmed) throw sys::ipc::Malformed();
    stream->unconfirmed -= taken.count;
  });
  link.on<stream::End>([this](stream::End end) {
    if (Stream* stream = find(end.id)) stream->peer_ended = true;
    flush(end.id);
  });
  link.on<stream::Cut>([this](stream::Cut cut) {
    if (Stream* stream = find(cut.id)) {
      stream->peer_cut = true;
      stream->reads = false;
    }
    flush(cut.id);
  });
}

Streams::Stream* Streams::find(StreamId id) {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : &found->second;
}

const Streams::Stream* Streams::find(StreamId id) const {
  return const_cast<Streams*>(this)->find(id);
}

void Streams::add(StreamId id, sys::Descriptor descriptor, Direction direction, Reader reader) {
  if (streams_.contains(id)) throw sys::ipc::Malformed();
  if (!descriptor || streams_.size() >= config::limits::vm_streams)
    return link_.send(stream::Cut{id});
  const bool blocks = (::fcntl(descriptor.get(), F_GETFL) & O_NONBLOCK) == 0;
  const int on = 1;
  if (direction == Direction::both)
    ::setsockopt(descriptor.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  streams_.emplace(id, Stream{std::move(descriptor), std::move(reader),
                              direction != Direction::write, direction != Direction::read, blocks});
}

void Streams::watch(Poller& poller) {
  for (const auto& [id, stream] : streams_) {
    const bool reads = stream.reads && stream.unconfirmed < window && !link_.is_congested();
    const int events = (reads ? POLLIN : 0) | (stream.unwritten.empty() ? 0 : POLLOUT);
    // With nothing to wait for, one that only writes still learns that its reader has gone.
    if (events == 0 && stream.reads) continue;
    poller.add(stream.descriptor.get(), events, [this, id = id, events](int came) {
      if (events == 0) return cut(id);
      if ((came & ~POLLOUT) != 0) pump(id);
      flush(id);
    });
  }
}

void Streams::pump(StreamId id) {
  std::array<char, 65536> block;
  for (Stream* stream = find(id); stream != nullptr && stream->reads;) {
    const int descriptor = stream->descriptor.get();
    const std::span room(block.data(), std::min(block.size(), window - stream->unconfirmed));
    if (room.empty() || (stream->blocks && !is_ready(descriptor, POLLIN))) return;
    const ssize_t count = stream->reader ? stream->reader(descriptor, room)
                                         : ::read(descriptor, room.data(), room.size());
    if (count < 0 && errno == EAGAIN) return;
    if (count < 0) return cut(id);
    if (count == 0) {
      link_.send(stream::End{id});
      stream->reads = false;
      return flush(id);
    }
    const auto size = static_cast<std::size_t>(count);
    stream->bytes_read += size;
    stream->unconfirmed += size;
    link_.send(stream::Data{id, {room.data(), size}});
    if (link_.is_congested()) return;
  }
}

void Streams::flush(StreamId id) {
  Stream* stream = find(id);
  if (stream == nullptr) return;
  const int descriptor = stream->descriptor.get();
  std::string_view rest = stream->unwritten;
  // A pipe that has room takes `PIPE_BUF` bytes without waiting (pipe(7)).
  while (!rest.empty() && (!stream->blocks || is_ready(descriptor, POLLOUT))) {
    const std::string_view part = rest.substr(0, stream->blocks ? PIPE_BUF : rest.size());
    const ssize_t count = ::write(descriptor, part.data(), part.size());
    if (count < 0 && errno == EAGAIN) break;
    if (count < 0) {
      // What a server said before it hung up on an upload still goes to the client.
      stream->unwritten.clear();
      if (stream->reads && !stream->reader) pump(id);
      return cut(id);
    }
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
  stream->written += stream->unwritten.size() - rest.size();
  stream->unwritten.erase(0, stream->unwritten.size() - rest.size());
  if (stream->written >= window / 4)
    link_.send(stream::Taken{id, static_cast<std::uint32_t>(std::exchange(stream->written, 0))});

  if (!stream->unwritten.empty()) return;
  if (stream->peer_cut) return cut(id);
  // The shutdown of a descriptor that others share would reach them too.
  if (stream->peer_ended && std::exchange(stream->writes, false) && stream->reads)
    ::shutdown(descriptor, SHUT_WR);
  if (!stream->reads && !stream->writes) streams_.erase(id);
}

void Streams::cut(StreamId id) {
  const auto entry = streams_.extract(id);
  if (entry.empty()) return;
  const Stream& stream = entry.mapped();
  if (!stream.peer_cut) link_.send(stream::Cut{id});
  // A stream that was cut must not look whole.
  const linger at_once{1, 0};
  if (!stream.peer_ended && !stream.blocks)
    ::setsockopt(stream.descriptor.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

int Streams::descriptor(StreamId id) const {
  const Stream* stream = find(id);
  return stream == nullptr ? -1 : stream->descriptor.get();
}

bool Streams::is_backlogged(StreamId id) const {
  const Stream* stream = find(id);
  return stream != nullptr && !stream->unwritten.empty();
}

bool Streams::has_unread(StreamId id) const {
  const Stream* stream = find(id);
  return stream != nullptr && stream->reads && is_ready(stream->descriptor.get(), POLLIN);
}

std::uint64_t Streams::bytes_read(StreamId id) const {
  const Stream* stream = find(id);
  return stream == nullptr ? 0 : stream->bytes_read;
}

std::vector<StreamId> Streams::all() const {
  std::vector<StreamId> ids;
  ids.reserve(streams_.size());
  for (const auto& [id, stream] : streams_) ids.push_back(id);
  return ids;
}

}  // namespace devbox::sandbox::vm
