#include "sandbox/files/shell.hpp"

#include <doctest/doctest.h>

namespace devbox::sandbox {
namespace {

TEST_CASE("a start-up file loses its secrets and keeps its syntax") {
  const std::pair<const char*, const char*> cases[] = {
      {"export GITHUB_TOKEN=abc\n", "export _devbox_hidden=\n"},
      {"if x; then A=1 API_KEY=\"a b\\\"c\"; fi", "if x; then A=1 _devbox_hidden=; fi"},
      {"export SSH_KEY='one\ntwo'\nls\n", "export _devbox_hidden=\nls\n"},
      {"export TOKEN=$(pass show \"a b\") B=2", "export _devbox_hidden= B=2"},
      {"alias d='PASSWORD=abc deploy'", "alias d='_devbox_hidden= deploy'"},
      {"# OLD_TOKEN='abc\nls 'x'", "# _devbox_hidden=\nls 'x'"},
      {"export DB=postgres://me:abc@db/x", "export _devbox_hidden="},
      {"export X=a1b2c3d4e5f6g7h8i9j0k1l2", "export _devbox_hidden="},
      {"export TF_VAR_db_password=abc", "export _devbox_hidden="},
      {"export no_proxy=a http_proxy=b", "export _devbox_hidden= _devbox_hidden="},
      {"https_proxy=http://a:1; export https_proxy", "_devbox_hidden=; export https_proxy"},
      {"gh=ghp_a1b2c3d4e5f6g7h8i9j0k1l2", "_devbox_hidden="},
      {"alias c='KEY=a1b2c3d4e5f6g7h8i9j0k1l2 c'", "alias c='_devbox_hidden= c'"},
      {"set -gx npm_token abc\n", "set -gx _devbox_hidden \n"},
      {"set -gx API_TOKEN abc\n", "set -gx _devbox_hidden \n"}};
  for (const auto& entry : cases) CHECK(script_without_secrets(entry.first) == entry.second);
  for (const char* harmless :
       {"KEYTIMEOUT=1\necho $TOKEN; unset TOKEN x", "TOKEN", "local key=$1 pwd=$PWD",
        "alias pass='gopass show'", "alias my_proxy='ssh -D 1 a'", "set -l key a",
        "set -q X; or TOKEN y", "PATH=/nix/store/a1b2c3d4e5f6g7h8i9j0k1l2-go/bin:$PATH"}) {
    CHECK(script_without_secrets(harmless) == harmless);
  }
}

}  // namespace
}  // namespace devbox::sandbox
