// The bytes stand for git's index: what it stages does not change with a file's cached status.
#include "tests/fuzz/target.hpp"
#include "workspace/git/index_entries.hpp"

namespace devbox::fuzz {

void examine(std::string_view input) {
  using namespace workspace::git;
  const auto staged = read_staged(input);
  if (!staged || staged->entries.empty()) return;
  constexpr std::size_t first_time = 12;
  constexpr std::size_t first_id = 52;
  std::string changed(input);
  changed[first_time] ^= 1;
  require(is_refresh_of(changed, input) == staged->is_complete);
  changed[first_id] ^= 1;
  require(!is_refresh_of(changed, input));
}

}  // namespace devbox::fuzz
