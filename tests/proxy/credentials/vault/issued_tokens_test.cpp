#include "proxy/credentials/vault/issued_tokens.hpp"

#include <doctest/doctest.h>

using namespace devbox::proxy::credentials;

TEST_CASE("tokens are found in each format, decoded") {
  for (const char* reply :
       {R"({"token_type":"Bearer","access_token" : "abc\/defgh", "refresh_token":"12345678"})",
        R"({"data": {"accessToken": "abc/defgh", "refreshToken": "12345678", "id_token": null}})",
        "access_token=abc%2Fdefgh&refresh_token_expires_in=99999999&refresh_token=12345678\n",
        "<a><id_token>abc/defgh</id_token>\n  <refresh-token>12345678</refresh-token></a>"}) {
    std::string found;
    for (const IssuedToken& token : issued_tokens(reply, 9))
      found += token.value + (token.refreshes ? " refreshes" : ", ");
    CHECK(found == "abc/defgh, 12345678 refreshes");
  }
  CHECK(issued_tokens(R"({"next_page_token": "12345678", "valid_token": "12345678"})", 9).empty());
}
