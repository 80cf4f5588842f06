#include "sandbox/vm/agent/relay_session.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>

#include "sys/process.hpp"

namespace devbox::sandbox::vm {
namespace {

using init::Kind;

TEST_CASE("a guest cannot end devbox's session before the relay does") {
  auto wire = sys::make_socket_pair();
  auto ends = sys::make_socket_pair();
  const int devbox = ends.first.get();
  REQUIRE(::fcntl(devbox, F_SETFL, O_NONBLOCK) == 0);
  Link link(std::move(wire.first), SIZE_MAX);
  Streams streams(link);
  StreamId last = 1;
  RelaySession session(first_session, std::move(ends.second), link, streams, last);
  init::Message heard{};

  for (const Kind kind : {Kind::stopped, Kind::not_entered, Kind::not_run}) {
    session.tell({kind});
    REQUIRE(init::receive(devbox, heard));
    CHECK(heard.kind == kind);
  }
  for (const Kind kind : {Kind::ready, Kind::done, Kind::run, Kind{999}})
    CHECK_THROWS_AS(session.tell({kind}), sys::ipc::Malformed);
  session.tell({Kind::failed, EAGAIN});
  session.tell({Kind::ended});
  CHECK_FALSE(init::receive(devbox, heard));

  session.note_drained();
  REQUIRE(session.is_over());
  session.finish();
  REQUIRE(init::receive(devbox, heard));
  CHECK(heard.kind == Kind::failed);
  CHECK(heard.value == EAGAIN);
}

}  // namespace
}  // namespace devbox::sandbox::vm
