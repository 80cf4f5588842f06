#pragma once

#include "sandbox/vm/link/streams.hpp"

namespace devbox::sandbox::vm {

/// devbox's side of one session's socket, inside the guest.
class GuestSession {
 public:
  /// The references must outlive it.
  GuestSession(SessionId id, sys::Descriptor socket, Link& link, Streams& streams)
      : id_(id), socket_(std::move(socket)), link_(link), streams_(streams) {}

  int socket() const { return socket_.get(); }
  /// The pipes are made to belong to the user, who can then open them again as /dev/stdout.
  void run(const Run& run, const Boot& boot);
  void resize(const Resize& size);
  /// Passes on one packet from the init.
  void hear();

  bool has_ended() const { return ended_; }
  /// True once, when the command has ended and all that it wrote is sent.
  bool take_drained();

 private:
  sys::Descriptor open_terminal(const Run::Terminal& terminal);

  const SessionId id_;
  sys::Descriptor socket_;
  Link& link_;
  Streams& streams_;
  StreamId terminal_ = 0;
  Resize size_{};
  /// The streams that the command writes. Once it has ended, how far each is to be read at most.
  std::map<StreamId, std::uint64_t> outputs_;
  bool ended_ = false;
  bool drained_ = false;
};

}  // namespace devbox::sandbox::vm
