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
    for (const IssuedToken& token : issued_tokens(reply, {true, 9}))
      found += token.value + (token.refreshes() ? " refreshes" : ", ");
    CHECK(found == "abc/defgh, 12345678 refreshes");
  }
  CHECK(issued_tokens(R"({"next_page_token": "12345678", "valid_token": "12345678"})", {false, 9})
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
    for (const IssuedToken& token : issued_tokens(reply, {true, 9})) found += token.value;
    CHECK(found == "x7Kq2Lm9/Zt5Wb8Nc1Hf0Jg4P");
  }
}

namespace {

constexpr std::string_view token = "x7Kq2Lm9Zt5Wb8Nc1Hf0Jg4P";

/// Whether just the token is found where `text` has an "@", in a body or else in that header.
bool finds(bool is_login, std::string text, std::string_view header = {}) {
  text.replace(text.find('@'), 1, token);
  const TokenSearch search{is_login, 9, [](const devbox::config::Authority& server) {
                             return server.host.text() == "own.test";
                           }};
  const auto found =
      header.empty() ? issued_tokens(text, search) : issued_tokens({header, text}, search);
  REQUIRE(found.size() <= 1);
  return !found.empty() && found[0].written.ends_with(token);
}

}  // namespace

TEST_CASE("outside a login, a token needs a token's name or form") {
  for (const char* text : {R"({"sessionToken": "@"})", "<ticket>@</ticket>", "a=1&api_key=@",
                           R"({"value": "ghs_@"})", R"({"data": "eyJhbGci.eyJzdWIi.@"})"}) {
    CHECK_MESSAGE(finds(false, text), text);
  }
  for (const char* text : {R"({"nextToken": "@"})", R"({"id": "@"})", R"({"key": "@"})",
                           R"({"cursor": "eyJhbGci.eyJzdWIi.@"})", R"({"sha": "@"})"}) {
    CHECK_MESSAGE(!finds(false, text), text);
  }
}

TEST_CASE("a token in a URL is found unless the download needs it") {
  for (const bool is_login : {false, true}) {
    for (const char* text :
         {"https://other.test/cb#a=1&access_token=@&b=2", "app://cb?access_token=@",
          "/next?access_token=@", "http://localhost:8/?id_token=@", "https://other.test/?a=1#jwt=@",
          R"({"u": "https:\/\/own.test\/?a=1\u0026access_token=@\n"})",
          "<a>https://other.test/?a=1&amp;refresh_token=@</a>"}) {
      CHECK_MESSAGE(finds(is_login, text), text);
    }
    for (const char* text :
         {"https://other.test/f?a=1&X-Amz-Security-Token=@", "//other.test/f?token=@",
          R"({"u": "https://other.test/f?Expires=1&Signature=@"})", "/cb?state=@"}) {
      CHECK_MESSAGE(!finds(is_login, text), text);
    }
    CHECK(finds(is_login, "https://own.test/f?sig=@", "Location") == is_login);
    CHECK(finds(is_login, "https://other.test/f?access_token=@", "Location") == is_login);
  }
}

TEST_CASE("a token in a head is found by its name") {
  CHECK(finds(false, "@", "X-Subject-Token"));
  CHECK(finds(false, "Bearer @", "Authorization"));
  CHECK(finds(false, "JSESSIONID=\"@\"; Path=/", "set-cookie"));
  CHECK(finds(true, "u=@", "Set-Cookie"));
  CHECK(!finds(false, "AWSALB=@", "Set-Cookie"));
  CHECK(!finds(true, "csrftoken=@", "Set-Cookie"));
  CHECK(!finds(true, "@", "X-Request-Id"));
}
