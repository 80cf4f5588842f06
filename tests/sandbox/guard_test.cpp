#include <doctest/doctest.h>

#include "sandbox/git/vetting.hpp"
#include "sandbox/guard/ledger.hpp"
#include "sandbox/guard/names.hpp"

using namespace devbox::sandbox;

namespace {

git::Config parsed(std::string_view text) { return git::parse_config(text).value(); }

}  // namespace

TEST_CASE("secrets are told by name") {
  for (const char* name : {".env", ".ENV.prod", ".env~", "a.PEM", "id_ecdsa_sk", "id_rsa_work"}) {
    CHECK(is_secret_name(name));
  }
  for (const char* name :
       {".envrc", ".env.local.example", "id_rsa.pub", "id_rsa.go", "key", "id_"}) {
    CHECK_FALSE(is_secret_name(name));
  }
}

TEST_CASE("a copy of a secret is one, and a copy of anything else is not") {
  for (const char* name : {"#.env#", "..env.un~", "..env.kate-swp", ".env copy", ".env (1)",
                           ".env - Copy", ".env___jb_old___", ".a.key.swp", ".id_rsa.swp",
                           "id_rsa.bak", "a.pem.orig", "a.key.old.bak", ".netrc~"}) {
    CHECK(is_secret_name(name));
  }
  for (const char* name : {".env.example.bak", "a.pem notes", "id_rsa.pub.old", "a.c~", "#", "##",
                           "~", ".bak", "___jb_old___", ".env.example~", ".env.sample copy"}) {
    CHECK_FALSE(is_secret_name(name));
  }
}

TEST_CASE("a longer word is no draft of a short name") {
  for (const char* name : {"ci.tmp", "citmp42", ".ci.7.tmp"}) CHECK(is_draft_of(name, "ci"));
  CHECK_FALSE(is_draft_of("circle.tmp", "ci"));
}

TEST_CASE("a dotenv stand-in has the keys and no part of a value") {
  const std::string text = stand_in(".env",
                                    "\xEF\xBB\xBF"
                                    "A=leak\r\n# OLD=leak\nexport B = \"leak\nLEAK=\\\"\nLEAK=1\"\n"
                                    "C=-----BEGIN KEY-----\nLEAK=\n-----END KEY-----\nleakAb==\n"
                                    "D=leak\\\nLEAK=1\nE=\n");
  CHECK(text.substr(text.find('\n') + 1) ==
        "A=masked-by-devbox\nexport "
        "B=masked-by-devbox\nC=masked-by-devbox\nD=masked-by-devbox\nE=\n");
}

TEST_CASE("one private block makes PEM secret") {
  CHECK(is_public_pem("-----BEGIN CERTIFICATE-----\n"));
  CHECK_FALSE(is_public_pem("-----BEGIN CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY-----\n"));
  CHECK_FALSE(is_public_pem("raw bytes"));
}

TEST_CASE("only plain https and ssh URLs are network URLs") {
  for (const char* url :
       {"https://example.com/a.git", "ssh://git@example.com:22/a", "git@host:a"}) {
    CHECK(git::is_network_url(url));
  }
  for (const char* url : {"/a", "./a:b", "file:///a", "ext::sh", "http://example.com", "-o:a",
                          "ssh://-oProxyCommand/a", "git@-o:a", "https://token@example.com", "a"}) {
    CHECK_FALSE(git::is_network_url(url));
  }
}

TEST_CASE("credentials leave a config") {
  CHECK(git::without_credentials(parsed("[remote \"o\"]\nurl=https://u:p@h/a@b\n[http]\n"
                                        "extraHeader=x\n[alias]\nx=a://b/c d://t@e")) ==
        parsed("[remote \"o\"]\nurl=https://h/a@b\n[alias]\nx=a://b/c d://e"));
}

TEST_CASE("harmful changes to a config are undone, and others stay") {
  const auto before = parsed("[core]\npager=less\n[remote \"o\"]\nurl=git@h:a");
  const auto now = parsed(
      "[core]\npager=evil\nfsmonitor=1\n[user]\nname=N\n[remote \"o\"]\nurl=git@h:b\n[gc]\nauto=0");
  CHECK(git::undo_harm(before, now, {}) ==
        parsed("[user]\nname=N\n[gc]\nauto=0\n[core]\npager=less\n[remote \"o\"]\nurl=git@h:a"));
}

TEST_CASE("no program or path passes as a number, a truth value or a format") {
  for (const char* text :
       {"[diff]\nexternal=true", "[filter \"f\"]\nclean=1", "[hook \"h\"]\ncommand=1",
        "[commit]\ntemplate=1", "[extensions]\nrefStorage=files:///home"}) {
    CAPTURE(text);
    CHECK(git::undo_harm({}, parsed(text), {}).empty());
  }
  const auto fine = parsed("[extensions]\nrefStorage=reftable\n[commit]\nverbose=true");
  CHECK(git::undo_harm({}, fine, {}) == fine);
}

TEST_CASE("the first format of ledgers opens whole") {
  const std::string_view stored =
      "15:devbox ledger 11:71:11:12:/p9:/p/.envrc1:00:1:01:11:15:331881:12:id4:text";
  const auto ledger = Ledger::decode(stored);
  REQUIRE(ledger);
  CHECK(ledger->nested);
  CHECK(ledger->files.at("/p/.envrc").accepted.content == "text");
  CHECK(ledger->encode() == stored);
  CHECK_FALSE(Ledger::decode(stored.substr(0, stored.size() - 1)));
}
