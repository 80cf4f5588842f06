#include "proxy/encoding/form.hpp"

#include <doctest/doctest.h>

using namespace devbox::proxy;

TEST_CASE("only whole escapes are decoded, and only once") {
  CHECK(percent_decoded("%41%2f%252F+%zz%-1%4") == "A/%2F+%zz%-1%4");
  CHECK(form_decoded("a+b%2B") == "a b+");
}

TEST_CASE("each byte comes back from its encoding") {
  std::string all;
  for (int byte = 0; byte < 256; ++byte) all += static_cast<char>(byte);
  CHECK(form_decoded(percent_encoded(all)) == all);
  CHECK(percent_encoded("a-._~ /@", "@") == "a-._~%20%2F@");
}

TEST_CASE("a query falls into its parameters") {
  std::string_view query = query_of("/p?a=1=2&&b&c=?");
  std::string seen;
  while (!query.empty()) {
    const auto [name, value] = take_parameter(query);
    seen.append(name).append(":").append(value) += ' ';
  }
  CHECK(seen == "a:1=2 : b: c:? ");
  CHECK(path_of("/p?a") == "/p");
  CHECK(query_of("/p").empty());
}
