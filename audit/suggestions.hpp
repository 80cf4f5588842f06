#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "config/policy/network_policy.hpp"

namespace devbox::audit {

/// Works out narrow rules that together allow the accesses it is given.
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

 private:
  /// Requests that share a first path segment.
  struct Branch {
    std::set<std::string> methods;
    std::string path;  ///< The one that they all have, or their common directory.
    bool varies = false;
    std::uint64_t count = 0;

    void merge(const Branch& other);
  };

  std::vector<Preset> presets_;
  std::map<std::string, std::uint64_t> whole_;
  /// By host and whether they only read, then by segment. "" is all of the host.
  std::map<std::pair<std::string, bool>, std::map<std::string, Branch>> branches_;
};

}  // namespace devbox::audit
