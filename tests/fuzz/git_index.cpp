// The bytes stand for a repository's index and for a pack's: an entry behind any damage is still
// found, and no blob is found whose id is not there.
#include "tests/fuzz/target.hpp"
#include "tests/scratch.hpp"
#include "workspace/git/contents.hpp"

namespace devbox::fuzz {

void examine(std::string_view input) {
  using namespace workspace::git;
  using namespace std::string_literals;
  static const tests::Scratch scratch;
  // Later versions are left to git itself.
  scratch.write("index", "DIRC\0\0\0\2"s + std::string(input) + "\0\3a/b\0"s);
  scratch.write("objects/pack/a.idx", input);
  const Repository repository{scratch.path(), scratch.path(), scratch.path()};

  const Index index(repository, {});
  require(index.tracks("a/b") && index.tracks_below("a"));
  require(!index.tracks("c") || input.find('c') != input.npos);

  const std::string_view id_of_nothing = "\xe6\x9d\xe2\x9b";
  const std::string_view longer_id_of_nothing = "\x47\x3a\x0f\x4c";
  require(!OldObjects(repository, std::chrono::nanoseconds::max()).has_blob("") ||
          input.find(id_of_nothing) != input.npos ||
          input.find(longer_id_of_nothing) != input.npos);
}

}  // namespace devbox::fuzz
