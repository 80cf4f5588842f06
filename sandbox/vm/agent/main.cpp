// Both ends of the link to a VM: process 1 of the guest, and the relay on the host. devbox carries
// this program as data.

#include <unistd.h>

#include <csignal>
#include <exception>
#include <tuple>

#include "sandbox/vm/agent/guest.hpp"
#include "sandbox/vm/agent/relay.hpp"

int main() try {
  // Unlike ignoring the signal, a handler does not pass to the commands.
  std::ignore = std::signal(SIGPIPE, [](int) {});
  if (::getpid() == 1) devbox::sandbox::vm::run_guest();
  devbox::sandbox::vm::run_relay();
  return 0;
} catch (const std::exception& error) {
  devbox::sandbox::vm::report(error.what());
  return 1;
}
