#include "tests/certs/handshake.hpp"
#include "tests/scratch.hpp"

namespace devbox::certs {
namespace {

bool is_trusted(Authority& authority, const Roots& roots) {
  return tests::TlsClient(roots).verify(authority, "example.com", "example.com") == X509_V_OK;
}

}  // namespace

TEST_CASE("the environment's files and directories add roots") {
  const tests::Scratch scratch;
  for (const std::string name : {"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR"}) {
    CAPTURE(name);
    Authority authority;
    const auto file = scratch.write(name + "/ca.pem", authority.pem());
    ::setenv(name.c_str(), "/nonexistent", 1);
    CHECK_FALSE(is_trusted(authority, Roots({})));
    ::setenv(name.c_str(), (name.ends_with("DIR") ? file.parent_path() : file).c_str(), 1);
    CHECK(is_trusted(authority, Roots({})));
    ::unsetenv(name.c_str());
  }
}

TEST_CASE("only certificates reach the bundle, and damaged ones do not hide the rest") {
  const tests::Scratch scratch;
  Authority authority;
  std::string text =
      "\xef\xbb\xbf# a note\n-----BEGIN CERTIFICATE-----\nMIIB\n"
      "-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----\n"
      "-----BEGIN CERTIFICATE-----\nMIIBMIIB\n-----END CERTIFICATE-----\n";
  for (const char c : authority.pem()) text += c == '\n' ? "\r\n" : std::string(1, c);
  const Roots roots({scratch.write("mixed.pem", text)});
  CHECK(roots.pem().find("c2VjcmV0") == std::string::npos);
  CHECK(roots.pem().find("a note") == std::string::npos);
  CHECK(is_trusted(authority, roots));
}

TEST_CASE("an extra file that is missing or holds no certificate is an error") {
  const tests::Scratch scratch;
  CHECK_THROWS_WITH(Roots({scratch.path() / "none"}), doctest::Contains("does not exist"));
  CHECK_THROWS_WITH(Roots({scratch.write("a.der", "0\x82")}), doctest::Contains("no PEM"));
}

}  // namespace devbox::certs
