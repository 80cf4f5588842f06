#include "tests/certs/handshake.hpp"
#include "tests/scratch.hpp"

namespace devbox::certs {

TEST_CASE("leaves pass strict verification for their own host and no other") {
  const tests::Scratch scratch;
  Authority authority;
  const Roots roots({scratch.write("ca.pem", authority.pem())});
  tests::TlsClient client(roots);
  const std::string label(60, 'a');
  const std::string long_name = label + "." + label + "." + label + ".example";
  for (const std::string host :
       {"example.com", "under_score.example", long_name.c_str(), "203.0.113.7", "2001:db8::1"}) {
    CAPTURE(host);
    CHECK(client.verify(authority, host, host) == X509_V_OK);
    CHECK(client.verify(authority, host, "other.example") == X509_V_ERR_HOSTNAME_MISMATCH);
  }
}

TEST_CASE("one run's authority does not vouch for another's leaves") {
  const tests::Scratch scratch;
  Authority other;
  const Roots roots({scratch.write("ca.pem", Authority().pem())});
  CHECK(tests::TlsClient(roots).verify(other, "example.com", "example.com") ==
        X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY);
}

}  // namespace devbox::certs
