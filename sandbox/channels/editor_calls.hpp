#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "config/json.hpp"

namespace devbox::sandbox {

/// Decides on the MCP messages of one connection between Claude Code and an editor. The editor
/// gets messages that devbox writes, for showing a diff and nothing else.
class EditorCalls {
 public:
  enum class File {
    shared,  ///< The sandbox reads the same at this path as the editor would.
    absent,  ///< It would be in the project, and nothing is there.
    withheld,
  };

  /// What to send on, and what to answer the sender with. Either may be empty.
  struct Step {
    std::string forward;
    std::string reply;
  };

  explicit EditorCalls(std::function<File(const std::string& path)> look)
      : look_(std::move(look)) {}

  Step from_agent(std::string message);
  Step from_editor(std::string message);

 private:
  /// The parameters to pass on, or nothing for a call that is refused.
  std::string vet_call(const config::Json& call);

  std::function<File(const std::string&)> look_;
  std::map<std::string, std::string> methods_;  ///< Of the open requests, by their id.
  std::set<std::string> tabs_;
};

}  // namespace devbox::sandbox
