#pragma once

#include <string>
#include <vector>

namespace devbox::config {

/// What becomes of each piece of the user's own set-up, such as a hook, a mirror or an MCP server.
/// Planning records it, the launch tells of what is missing, and `devbox doctor COMMAND` lists all.
///
/// `what` names the piece and its file: "the hook no-rm.sh of ~/.claude/settings.json". `why` is a
/// clause: "it holds a token". `fix` is a flag, a setting or a command. None may quote a secret.
class UserSetup {
 public:
  struct Item {
    enum class State { carried, missing, blocking };

    bool operator==(const Item&) const = default;

    State state;
    std::string what;
    std::string detail;  ///< How it comes along, or why it does not.
    std::string fix;
  };

  /// It works inside.
  void carried(std::string what, std::string how = {});
  /// It does not, and the launch says so.
  void missing(std::string what, std::string why, std::string fix);
  /// It is a safety setting that cannot come along, so the launch stops.
  void blocking(std::string what, std::string why, std::string fix);
  /// `blocking` for a safety setting, and `missing` for another.
  void lost(bool guards, std::string what, std::string why, std::string fix);

  /// In the order of their recording, without repeats.
  const std::vector<Item>& items() const { return items_; }
  /// One line for each piece that does not come along. Not yet made printable.
  std::vector<std::string> notices() const;
  /// Throws for the first blocking piece.
  void check() const;

 private:
  void add(Item item);

  std::vector<Item> items_;
};

}  // namespace devbox::config
