#pragma once

#include "sandbox/vm/link/streams.hpp"

namespace devbox::sandbox::vm {

/// The init's side of one session's socket, for an init that is in the guest. Descriptors stay
/// here, and their bytes cross as streams.
class RelaySession {
 public:
  /// The references must outlive it. `last_stream` counts the relay's streams.
  RelaySession(SessionId id, sys::Descriptor socket, Link& link, Streams& streams,
               StreamId& last_stream)
      : id_(id), socket_(std::move(socket)), link_(link), streams_(streams), last_(last_stream) {}

  int socket() const { return socket_.get(); }
  /// Handles one packet from devbox. False if devbox has hung up.
  bool hear();
  /// From the guest's init. What would end devbox's session is kept back for `finish`. Throws
  /// `Malformed` for what no init says once it has a command.
  void tell(init::Message message);
  void follow(const Modes& modes);
  void note_drained() { drained_ = true; }

  /// Whether the command has ended, and its output has been passed on or is past saving.
  bool is_over();
  /// Tells devbox of the end.
  void finish() const;
  /// The same for a command that is lost.
  void fail() const;

 private:
  using Clock = std::chrono::steady_clock;

  void open_terminal();
  void run(std::int32_t argument_count, std::span<sys::Descriptor, 4> given);
  void attach(Run& run, int number, sys::Descriptor descriptor, bool is_input);
  void send_size();

  const SessionId id_;
  sys::Descriptor socket_;
  Link& link_;
  Streams& streams_;
  StreamId& last_;
  /// It outlasts the stream `terminal_`, since devbox takes its closing for a hang-up.
  sys::Descriptor slave_;
  StreamId terminal_ = 0;
  bool shares_terminal_ = false;
  std::map<int, sys::Descriptor> pipes_;
  std::vector<StreamId> outputs_;
  std::optional<init::Message> end_;
  bool drained_ = false;
  bool impatient_ = false;  ///< The user has asked for the end, and not only of the command.
  int last_signal_ = 0;
  Clock::time_point patience_ends_;
};

}  // namespace devbox::sandbox::vm
