#include "proxy/credentials/stand_in.hpp"

#include <doctest/doctest.h>

using namespace devbox::proxy::credentials;

TEST_CASE("a stand-in has the length, vendor prefix and alphabet of its value") {
  const StandIns stand_ins("seed");
  const std::string key = "sk-ant-api03-" + std::string(95, 'q');
  const std::string stand_in = stand_ins.for_value(key);
  CHECK(stand_in.size() == key.size());
  CHECK(stand_in.starts_with("sk-ant-api03-"));
  CHECK(stand_in.find("qqqq") == std::string::npos);
  CHECK(stand_ins.for_value("00ff00ff00ff00ff").find_first_not_of("0123456789abcdef") ==
        std::string::npos);
  CHECK(stand_ins.for_value("eyJhbGc.eyJzdWI.c2lnbmF0dXJl").starts_with("eyJhbGc.eyJzdWI."));
  CHECK_FALSE(stand_ins.for_value("correct-horse-battery-staple").starts_with("correct"));
  CHECK_FALSE(stand_ins.for_value("ghp_abcdef").starts_with("ghp_"));
}

TEST_CASE("a stand-in depends on the seed and the value, and on nothing else") {
  CHECK(StandIns("a").for_value("some value") == StandIns("a").for_value("some value"));
  CHECK(StandIns("a").for_value("some value") != StandIns("b").for_value("some value"));
  CHECK(StandIns("a").for_value("some value") != StandIns("a").for_value("same value"));
}

TEST_CASE("the stand-ins of a login differ, and share its mark") {
  const StandIns stand_ins("seed");
  CHECK(stand_ins.for_token("x", "a") != stand_ins.for_token("x", "b"));
  CHECK(stand_ins.for_token("x", "a").find(stand_ins.mark("x")) != std::string::npos);
  CHECK(stand_ins.for_token("y", "a").find(stand_ins.mark("x")) == std::string::npos);
}
