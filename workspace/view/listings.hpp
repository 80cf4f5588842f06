#pragma once

#include <deque>

#include "workspace/view/resolver.hpp"

namespace devbox::workspace::view {

/// What directories list. An entry's position is a hash of its name, so no handle is needed, and a
/// listing goes on at the right place whatever has changed meanwhile.
class Listings {
 public:
  /// All must outlive it.
  Listings(Gate& gate, Nodes& nodes, Resolver& resolver)
      : gate_(gate), nodes_(nodes), resolver_(resolver) {}

  /// The reply to `FUSE_READDIRPLUS`, which counts as a lookup of each entry that has a node.
  std::string read(Node& node, const fuse_read_in& request);
  bool is_empty(Node& node) { return list(node).size() == 2; }

 private:
  struct Item {
    std::uint64_t position;
    std::string name;
    unsigned char type;
    ino_t inode;
  };
  using Listing = std::vector<Item>;

  Listing list(Node& node);

  Gate& gate_;
  Nodes& nodes_;
  Resolver& resolver_;
  std::deque<std::pair<std::uint64_t, Listing>> under_way_;  ///< By node.
};

}  // namespace devbox::workspace::view
