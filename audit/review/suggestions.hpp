#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/policy/network_policy.hpp"

namespace devbox::audit {

/// Works out rules that allow the accesses it is given, and no other scheme, method, path or
/// operation. A `*` stands for an id, a secret, or one of many names in the same place.
class Suggestions {
 public:
  struct Preset {
    std::string name;
    std::shared_ptr<const config::NetworkPolicy> policy;
  };

  /// Of the presets that allow an access, the first is taken.
  explicit Suggestions(std::vector<Preset> presets) : presets_(std::move(presets)) {}

  void add(const config::Access& access, std::uint64_t count);
  /// Each rule, with the number of accesses that called for it.
  std::map<std::string, std::uint64_t> rules() const;
  /// Accesses whose method or path no rule can spell. Only a far wider rule would allow them.
  std::uint64_t left_out() const { return left_out_; }

 private:
  /// A tree of path segments.
  struct Node {
    void add(std::span<const std::string_view> segments, std::uint64_t requests, std::size_t most);
    /// Makes it allow what `other` does too. Past `most` children, they become one `*`.
    void merge(Node other, std::size_t most);
    void generalise(std::size_t most);
    void list(const std::string& path, std::map<std::string, std::uint64_t>& paths) const;

    std::map<std::string, Node, std::less<>> children;
    std::optional<std::uint64_t> count;  ///< Of the requests whose path ends here.
    bool is_general = false;
  };

  /// Whether `access` has operations, and has been counted by them.
  bool add_operations(const config::Access& access, std::uint64_t count);

  /// The requests to one MCP or GraphQL endpoint, or the pushes to one repository.
  struct Endpoint {
    bool has_operations = false;  ///< Their rules cover its handshake too.
    std::uint64_t handshakes = 0;
    std::string rule;  ///< For a handshake that led to nothing.
  };

  std::vector<Preset> presets_;
  std::map<std::string, Endpoint> endpoints_;
  std::map<std::string, std::uint64_t> whole_;
  std::map<std::string, Node> trees_;  ///< By methods and origin, as a rule starts.
  std::uint64_t left_out_ = 0;
};

}  // namespace devbox::audit
