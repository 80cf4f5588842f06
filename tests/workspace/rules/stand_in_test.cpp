#include "workspace/rules/stand_in.hpp"

#include <doctest/doctest.h>

#include <array>
#include <random>

#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "workspace/rules/secret_text.hpp"
#include "workspace/rules/setting_lines.hpp"

using namespace devbox;
using namespace devbox::workspace;

namespace {

std::string stand_in(std::string_view value) {
  std::string text = sys::sha256_hex(value);
  text.resize(value.size(), '0');
  return text;
}

std::string shown(Secret format, std::string_view text) {
  return mask(format, text, {stand_in}).text;
}

bool has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

void check_masked(Secret format, std::initializer_list<std::string> texts) {
  for (const std::string& text : texts) {
    CAPTURE(text);
    CHECK_FALSE(has(shown(format, text), "hunter"));
    CHECK(unmask(format, shown(format, text), text, stand_in) == text);
  }
}

}  // namespace

TEST_CASE("plain values pass") {
  for (const std::string text :
       {"PORT=3000\r\n", "export A='true'", "HOST=127.0.0.1:80", "NODE_ENV=production",
        "A=\nb_c=", "URL=https://api.test/v1?page=2", "VITE_TITLE=\"a = b\"", "TOKEN=${OTHER}",
        "AUTH_PORT=8080", "TOKEN_TTL=86400", "URL=https://npm.test:8443/@acme/a"}) {
    CHECK(shown(Secret::dotenv, text) == text);
  }
  for (const std::string text : {"use flake\nexport NAME=shop # ours\n", "[own]\nusername = me\n",
                                 "@acme:registry=https://npm.test/@acme/\nalways-auth=true\n"}) {
    CHECK(shown(Secret::settings, text) == text);
  }
}

TEST_CASE("no secret of a dotenv file is shown, and each comes back") {
  check_masked(Secret::dotenv, {"A=hunter",
                                "A = 'hunter' # hunter\n",
                                "# A=hunter\n",
                                "A=\"a\nhunter\"\nB=1\n",
                                "A=a\\\nhunter",
                                "hunter\n",
                                "A: hunter",
                                "A=$hunter",
                                "A=${B:-hunter}",
                                "A=-----BEGIN X-----\nhunter=\n-----END X-----\n",
                                "hunterAB=\n",
                                "hunter==\n",
                                "hunter0123456789abcdefghij=1",
                                "A=pg://me:hunter@db/a",
                                "A=pg://me:a/hunter/@db",
                                "A=https://hunter@a.test",
                                "A=https://a.test/?token=hunter",
                                "A=https://a.test/hook/hunter-aB3_x9-Kd0_pQ7-Zz",
                                "A=redis://db:1,password=hunter",
                                "A=jdbc:db2://db/a:password=hunter;",
                                "A=sql://db;user=me,password=hunter"});
  CHECK_FALSE(has(shown(Secret::dotenv, "PIN_CODE=4711\nCARD=4711471147114711"), "4711"));
}

TEST_CASE("a public or revealed value does not take the next setting along") {
  for (const std::string text :
       {"VITE_A=\"a\nB=hunter\n", "VITE_A='C:\\'\nB='hunter'\n", "VITE_A=a\\\nB=hunter",
        "VITE_A=1 B=hunter", "VITE_A=1\rB=hunter"}) {
    CAPTURE(text);
    const auto is_revealed = [](std::string_view key) { return key == "VITE_A"; };
    CHECK_FALSE(has(mask(Secret::dotenv, text, {stand_in, is_revealed}).text, "hunter"));
  }
}

TEST_CASE("the credentials among settings are masked") {
  check_masked(Secret::settings,
               {"//npm.test/:_authToken=hunter\n", "password: hunter", "password = a #hunter",
                "; _auth=hunter", "a=\"b\n_auth=hunter\n", "export A=1 DB_PASSWORD=hunter",
                "https://me:hunter@a.test\n", "export A=hunter0123456789abcdefghij"});
}

TEST_CASE("every string of a tfvars file is masked") {
  check_masked(Secret::strings,
               {"a = \"hunter\"\n", "a = [\n  \"hunter\", // hunter\n]\n", "/*\nhunter\n*/\n",
                "a = <<-END\n  hunter\n  END\n", R"({"a": {"b": "hunter"}})"});
  CHECK_FALSE(has(shown(Secret::strings, "password = 4711"), "4711"));
  CHECK(shown(Secret::strings, "route53zones = 2\n") == "route53zones = 2\n");
}

TEST_CASE("revealed keys and committed values pass, and the rest is named") {
  const Masked masked =
      mask(Secret::dotenv, "A=one\nB=two\nC=three\nD=\"x\ny\"\n",
           {stand_in, [](std::string_view key) { return key == "A" || key == "D"; },
            [](std::string_view value) { return value == "two"; }});
  CHECK(masked.text.ends_with("\nA=one\nB=two\nC=" + stand_in("three") + "\nD=\"x\ny\"\n"));
  CHECK(masked.keys == std::vector<std::string>{"C"});
}

TEST_CASE("a value goes back under its own key only, and is never lost") {
  const std::string real = "A=hunter-two\n";
  const std::string fake = stand_in("hunter-two");
  CHECK(unmask(Secret::dotenv, "export A=" + fake + "\nVITE_B=" + fake, real, stand_in) ==
        "export A=hunter-two\nVITE_B=" + fake);
  CHECK(unmask(Secret::dotenv, "A=new\n", real, stand_in) == "A=new\n");
  CHECK_THROWS_AS(unmask(Secret::dotenv, "B=" + fake, real, stand_in), sys::Error);
  CHECK_THROWS_AS(unmask(Secret::opaque, shown(Secret::opaque, real) + "x", real, stand_in),
                  sys::Error);
}

TEST_CASE("whatever stands before a secret, it is not shown") {
  constexpr auto pieces = std::to_array<std::string_view>(
      {"VITE_A", "a",  "=",   ": ", "\"", "'",        "`", "\\",          "\n", "\r", " ",      "#",
       ";",      "/*", "<<E", "$(", ")",  "https://", "@", "-----BEGIN ", "1",  "{",  "export "});
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string text;
    for (auto count = random() % 9; count > 0; --count) text += pieces[random() % pieces.size()];
    text += "\ntoken = \"hunter\"\n";
    CAPTURE(text);
    for (const Secret format : {Secret::dotenv, Secret::settings, Secret::strings})
      REQUIRE_FALSE(has(shown(format, text), "hunter"));
  }
}

TEST_CASE("a private key and a dotenv file are known by their start") {
  CHECK(is_private_key("\n-----BEGIN OPENSSH PRIVATE KEY-----\n"));
  CHECK(is_private_key("-----BEGIN PGP PRIVATE KEY BLOCK-----\n"));
  CHECK_FALSE(is_private_key("// -----BEGIN PRIVATE KEY-----\n"));
  CHECK_FALSE(is_private_key("-----BEGIN EC PARAMETERS-----\n"));
  CHECK(dotenv_settings("# note\n\nA='b'\ncut of").at("A") == "b");
  CHECK(dotenv_settings("A=b\nprint(A)\n").empty());
}
