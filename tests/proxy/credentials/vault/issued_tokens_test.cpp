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
    for (const IssuedToken& token : issued_tokens(reply, TokenNames::any, 9))
      found += token.value + (token.refreshes ? " refreshes" : ", ");
    CHECK(found == "abc/defgh, 12345678 refreshes");
  }
  CHECK(issued_tokens(R"({"next_page_token": "12345678", "valid_token": "12345678"})",
                      TokenNames::standard, 9)
            .empty());
}

TEST_CASE("a login's token is found under any name, or none") {
  for (const char* reply :
       {R"({"token_type": "Bearer", "sid" : "x7Kq2Lm9\/Zt5Wb8Nc1Hf0Jg4P", "expires_in": 36000000})",
        R"({"data": ["Bearer x7Kq2Lm9/Zt5Wb8Nc1Hf0Jg4P"], "token": null, "scope": "read write"})",
        R"({"user_id": "Zt5Wb8Nc1Hf0Jg4Px7Kq2", "instance": "https:\/\/a.test\/Zt5Wb8Nc1Hf0Jg4Px7",
            "token_expiry": "2030-01-01T00:00:00.123456Z", "jwt": "x7Kq2Lm9/Zt5Wb8Nc1Hf0Jg4P"})",
        "ok=1&ticket=x7Kq2Lm9%2FZt5Wb8Nc1Hf0Jg4P", "x7Kq2Lm9/Zt5Wb8Nc1Hf0Jg4P\n",
        "<token><long_element>x7Kq2Lm9/Zt5Wb8Nc1Hf0Jg4P</long_element></token>"}) {
    std::string found;
    for (const IssuedToken& token : issued_tokens(reply, TokenNames::any, 9)) found += token.value;
    CHECK(found == "x7Kq2Lm9/Zt5Wb8Nc1Hf0Jg4P");
  }
}
