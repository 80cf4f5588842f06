#pragma once

#include <termios.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/init/protocol.hpp"
#include "sandbox/owners.hpp"

/// What devbox, the relay and the guest say to each other. The relay stands between the other two,
/// confined like a command, so that devbox reads nothing that the guest wrote.
namespace devbox::sandbox::vm {

/// The relay numbers sessions from `first_session` up.
using SessionId = std::uint32_t;
inline constexpr SessionId first_session = 0;
/// Odd for a stream that the relay opens, even for the guest's.
using StreamId = std::uint64_t;

/// The virtio-fs tags of the same tree, with and without a cache in the guest.
inline constexpr const char* cached_share = "cached";
inline constexpr const char* live_share = "live";

/// One step in building the guest's tree, which starts as the cached share.
struct GuestMount {
  enum class Kind {
    cached,  ///< The same path of the cached share, which is read-only.
    live,
    live_read_only,
    link,  ///< A symbolic link that reads `text`.
    scratch,
    processes,
    devices,
    processors,  ///< The guest's own /sys/devices/system/cpu.
  };

  bool operator==(const GuestMount&) const = default;

  Kind kind;
  sys::Path target;
  std::string text;
};

struct GuestPlan {
  std::vector<GuestMount> mounts;
  std::string filter;       ///< The seccomp program.
  std::uint64_t processes;  ///< Zero is no limit.
  /// The ports of the guest's loopback that lead to those of the relay's.
  std::vector<std::uint16_t> host_ports;
};

/// A socket of the guest, by its port and the far end.
struct GuestFlow {
  bool tcp;
  std::uint16_t source_port;
  std::uint32_t destination;  ///< IPv4, in network order. Zero for any address.
  std::uint16_t destination_port;
};

// From devbox to the relay.

/// Answered by `Ready`.
struct Start {
  struct FileServer {
    std::vector<std::string> command;
    sys::Descriptor listener;  ///< Its descriptor 3.
  };

  GuestPlan guest;
  std::vector<FileServer> file_servers;
  sys::Path channels;  ///< Where the relay finds the guest's `channel_directory`.
  sys::Path channels_inside;
  sys::Descriptor link;     ///< To the guest's serial port.
  sys::Descriptor console;  ///< What QEMU and the guest's kernel print.
  sys::Descriptor session;
};

struct AddSession {
  sys::Descriptor socket;
};

/// Makes this port of the relay's loopback lead to the guest's.
struct Expose {
  std::uint16_t port;
};

// Questions, which the relay passes on to the guest. One is open at most.

struct FindOwner {
  GuestFlow flow;
  /// The flow is one of the relay's own, which it makes for the guest's connection to a host port.
  bool relayed;
};
struct ListPorts {};

struct Answer {
  std::optional<Owner> owner;
  std::vector<std::uint16_t> ports;
};

// Between the relay and the guest, both ways.

/// A packet of a session, without descriptors.
struct Packet {
  SessionId session;
  init::Message message;
};

/// Those of a terminal's settings that mean the same on both sides.
struct Modes {
  static Modes of(int terminal);
  void apply_to(termios& settings) const;
  bool operator==(const Modes&) const = default;

  tcflag_t input;
  tcflag_t output;
  tcflag_t local;
  std::string keys;
};

// From the relay to the guest.

struct Boot {
  GuestPlan plan;
  uid_t user;
  gid_t group;
  mode_t mask;
  std::pair<std::uint64_t, std::uint64_t> descriptor_limit;
  std::string host_name;
};

struct SetClock {
  std::chrono::nanoseconds time;
};

/// A socket in the guest's tree whose connections are to come to the relay.
struct ListenAt {
  sys::Path path;
};

/// Opens the session if it is not the first.
struct Run {
  struct Terminal {
    StreamId stream;
    Modes modes;
  };
  /// One of the command's descriptors. Several may have one stream.
  struct Attached {
    int number;
    StreamId stream;
    bool is_input;
  };

  SessionId session;
  std::int32_t argument_count;
  std::string words;
  std::optional<Terminal> terminal;
  std::vector<Attached> descriptors;
};

struct Resize {
  SessionId session;
  std::uint16_t rows;
  std::uint16_t columns;
  std::uint16_t width;
  std::uint16_t height;
};

struct CloseSession {
  SessionId session;
};

struct Connect {
  StreamId stream;
  std::uint16_t port;
};

// From the guest to the relay.

/// The guest is listening. Answered by `Boot`.
struct Hello {};
/// Commands can run.
struct Ready {};

struct ModesChanged {
  SessionId session;
  Modes modes;
};

/// Follows the end of a command, once all that it wrote is sent.
struct Drained {
  SessionId session;
  bool killed_for_memory;
  bool refused_a_process;
};

struct AcceptedAtPort {
  StreamId stream;
  std::uint16_t port;
  std::uint16_t source_port;
};

struct AcceptedAtPath {
  StreamId stream;
  sys::Path path;
};

inline Modes Modes::of(int terminal) {
  termios settings{};
  ::tcgetattr(terminal, &settings);
  return {settings.c_iflag, settings.c_oflag, settings.c_lflag,
          std::string(std::begin(settings.c_cc), std::end(settings.c_cc))};
}

inline void Modes::apply_to(termios& settings) const {
  settings.c_iflag = input;
  settings.c_oflag = output;
  settings.c_lflag = local;
  keys.copy(reinterpret_cast<char*>(settings.c_cc), NCCS);
}

}  // namespace devbox::sandbox::vm
