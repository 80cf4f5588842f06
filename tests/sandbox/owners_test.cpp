#include "sandbox/owners.hpp"

#include <doctest/doctest.h>

namespace devbox::sandbox {
namespace {

std::string described(std::initializer_list<std::string_view> words, const char* directory = "/p") {
  return describe_command(words, directory);
}

TEST_CASE("a process is named by program and script, never by an argument") {
  CHECK(described({"/usr/bin/curl", "-u", "secret"}) == "curl");
  CHECK(described({"python3.11", "-u", "tools/x.py", "secret"}) == "python3.11 x.py");
  CHECK(described({"python3", "-m", "pip", "secret"}) == "python3 pip");
  CHECK(described({"node", "-e", "secret"}) == "node");
  CHECK(described({"node", "--token", "secret", "x.js"}) == "node");
  CHECK(described({"node", "--eval=go()", "secret"}) == "node");
  CHECK(described({"java", "--module=app/a.Main", "secret"}) == "java");
  CHECK(described({"php", "-B", "secret"}) == "php");
  CHECK(described({"bash", "run", "secret"}) == "bash run");
  CHECK(described({"deno", "run", "--allow-net=a.test", "x.ts", "secret"}) == "deno x.ts");
  CHECK(described({"bash", "-lc", "secret"}) == "bash");
  CHECK(described({"npm install https://u:secret@example.com/x", ""}) == "npm");
  CHECK(described({"node", "install.js"}, "/p/node_modules/x") ==
        "node install.js in node_modules/x");
  CHECK(described({"node", "node_modules/a/node_modules/@s/b/lib/c.js"}) ==
        "node c.js from node_modules/@s/b");
  CHECK(described({"node", "node_modules/.bin/vite"}) == "node vite");
}

}  // namespace
}  // namespace devbox::sandbox
