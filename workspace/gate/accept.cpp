#include "workspace/gate/accept.hpp"

#include "sys/error.hpp"
#include "workspace/gate/quarantine.hpp"
#include "workspace/git/lock_file.hpp"
#include "workspace/git/vetting.hpp"

namespace devbox::workspace {

Proposal::Proposal(Gate& gate, Change change)
    : gate_(gate),
      change_(std::move(change)),
      place_(gate.place_of(change_.path)),
      host_(Snapshot::of(change_.path)),
      before_(gate.present(change_.path, place_).snapshot(change_.path)),
      after_(change_.snapshot()),
      conflict_(change_.base != host_.stamp()) {
  if (place_.guard != Guard::git_config || !host_.is_file() || !after_.is_file()) return;
  const auto merge = [&](bool override) {
    return git::merge_config(before_.content, change_.base_text, after_.content, override);
  };
  if (auto merged = merge(true)) {
    conflict_ = merged != merge(false);
    after_.content = *std::move(merged);
  }
}

const char* Proposal::reason() const {
  if (host_.is_directory()) return "it has guarded or secret files";
  if (after_.is_link()) return "the host would follow this link";
  switch (place_.guard) {
    using enum Guard;
    case policy: return "it is devbox's policy";
    case git_config: return "git on the host acts on these settings";
    case git_pointer: return "it says which repository git uses";
    case git_todo: return "git on the host would run these steps";
    default:
      return place_.guard == none && place_.secret != Secret::none ? "it is a secret"
                                                                   : "the host would run it";
  }
}

bool Proposal::is_settled() const {
  return after_.exists() ? after_.reads_as(before_) && (conflict_ || after_.mode == before_.mode)
                         : !host_.exists();
}

sys::Path Proposal::accept(const MakeStandIn& stand_in) {
  const sys::Path& path = change_.path;
  Snapshot wanted = after_;
  wanted.modified = {};
  std::optional<git::LockFile> lock;
  const bool both_files = host_.is_file() && wanted.is_file();
  bool secret =
      host_.is_file() && place_.secret != Secret::none && before_.content != host_.content;
  if (host_.exists() && !host_.whole)
    throw sys::Error("the host's file is too large to keep a copy of", "move it away first");
  if (both_files && place_.guard == Guard::git_config) {
    if (!lock.emplace(path))
      throw sys::Error("git has it locked", "wait for git, or remove " + path.native() + ".lock");
    const auto merged = git::merge_config(host_.content, before_.content, wanted.content, true);
    // What is not shown would be lost.
    secret = !merged && before_.content != host_.content;
    wanted.content = merged.value_or(wanted.content);
  } else if (place_.guard == Guard::git_exclude || place_.guard == Guard::git_attributes) {
    wanted.content = GitPatterns::strip(wanted.content);
  } else if (both_files && secret) {
    wanted.content = unmask(place_.secret, wanted.content, host_.content, stand_in);
  }
  sys::Path copy;
  if (!host_.is_directory() && host_.exists() &&
      (secret || conflict_ || (place_.guard == Guard::git_config && !wanted.exists()))) {
    copy = Quarantine(gate_.plan().state).place_for(path);
    replace(copy, {}, host_);
  }
  if (!replace(path, host_, wanted)) {
    throw sys::Error(host_.is_directory() ? "the directory is not empty on the host"
                                          : "the host has just changed it",
                     "see: devbox changes");
  }
  gate_.vetting().note_accepted(path, after_);
  gate_.held().drop(path);
  return copy;
}

}  // namespace devbox::workspace
