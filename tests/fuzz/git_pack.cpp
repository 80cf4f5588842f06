// The bytes stand for a pack's index: no blob is found whose id is not there.
#include "tests/fuzz/target.hpp"
#include "tests/scratch.hpp"
#include "workspace/git/old_objects.hpp"

namespace devbox::fuzz {

void examine(std::string_view input) {
  using namespace workspace::git;
  static const tests::Scratch scratch;
  scratch.write("objects/pack/a.idx", input);
  const Repository repository{scratch.path(), scratch.path(), scratch.path()};

  const std::string_view id_of_nothing = "\xe6\x9d\xe2\x9b";
  const std::string_view longer_id_of_nothing = "\x47\x3a\x0f\x4c";
  require(!OldObjects(repository, std::chrono::nanoseconds::max(), nullptr).has_blob("") ||
          input.find(id_of_nothing) != input.npos ||
          input.find(longer_id_of_nothing) != input.npos);
}

}  // namespace devbox::fuzz
