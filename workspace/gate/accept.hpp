#pragma once

#include "workspace/gate/gate.hpp"

namespace devbox::workspace {

/// A held change beside what the host has now, for the user to decide.
class Proposal {
 public:
  /// `gate` must outlive it.
  Proposal(Gate& gate, Change change);

  const Change& change() const { return change_; }
  const Place& place() const { return place_; }
  /// The host's version as the sandbox sees it, so with no secret.
  const Snapshot& before() const { return before_; }
  /// What is to take its place, in the same terms.
  const Snapshot& after() const { return after_; }

  /// The host has changed the file since, and would lose that.
  bool is_conflict() const { return conflict_; }
  /// Why it is held, in a few words.
  const char* reason() const;
  /// The host has come to the same by itself.
  bool is_settled() const;

  /// Makes the change on the host, with the secrets put back, and drops it. Returns where a copy of
  /// the host's version lies if that was a secret or in conflict. Throws, and then changes nothing.
  sys::Path accept(const MakeStandIn& stand_in);

 private:
  Gate& gate_;
  Change change_;
  Place place_;
  Snapshot host_;
  Snapshot before_;
  Snapshot after_;
  bool conflict_;
};

}  // namespace devbox::workspace
