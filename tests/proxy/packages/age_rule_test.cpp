#include "proxy/packages/age_rule.hpp"

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <random>

#include "config/limits.hpp"
#include "sys/error.hpp"

using namespace devbox;
using namespace devbox::proxy::packages;
using config::Ecosystem;
using Json = nlohmann::json;

namespace {

const std::string old = "2025-12-30T00:00:00Z";
const std::string young = "2025-12-30T00:00:01.000Z";

/// The new text, or the reason for the refusal.
std::string filtered(Ecosystem ecosystem, const std::string& text) {
  const config::PackagePolicy policy{.min_age = std::chrono::hours(48)};
  const config::Package package{ecosystem, "a"};
  const AgeRule rule(policy, package, *parse_date("2026-01-01T00:00:00Z"));
  const Index index = Index::read(package, text).value();
  const auto result = rule.filter(index, index.dates());
  if (const auto* failure = std::get_if<proxy::Failure>(&result)) return failure->reason;
  std::string after;
  for (const std::string_view piece : std::get<0>(result).pieces) after += piece;
  return after;
}

}  // namespace

TEST_CASE("a date is read with its zone, and a placeholder is none") {
  CHECK(parse_date("2025-12-30T01:30:00.123456+01:30") == parse_date(old));
  CHECK(parse_http_date("Tue, 30 Dec 2025 00:00:00 GMT") == parse_date(old));
  for (const char* text : {"", "2025-12-30", "1970-01-01T00:00:00Z", "2025-12-30T00:00:00 UTC"})
    CHECK(!parse_date(text));
}

TEST_CASE("a packument is edited in place as a JSON library would edit it") {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 200; ++round) {
    Json before = {{"readme", R"(\"versions":{"]\)"}};
    Json after = before;
    const std::size_t kept = random() % 6;
    for (std::size_t minor = 0; minor < 6; ++minor) {
      const std::string version = "1." + std::to_string(minor) + ".0";
      const auto add = [&](Json& document, const std::string& date) {
        document["versions"][version] = {{"scripts", {{"é}", "\\"}}}, {"n", {1.5, nullptr}}};
        document["time"][version] = date;
        document["dist-tags"]["latest"] = version;
      };
      const bool stays = minor == kept || random() % 2 == 0;
      add(before, stays ? old : young);
      if (stays) add(after, old);
    }
    const std::string text = before.dump(round % 3 - 1, ' ', round % 2 == 0);
    CHECK(Json::parse(filtered(Ecosystem::npm, text)) == after);
  }
}

TEST_CASE("a tag keeps to its channel, or goes") {
  Json document = {
      {"dist-tags", {{"latest", "2.0.0"}, {"beta", "2.0.0-beta.2"}, {"rc", "3.0.0-rc.1"}}},
      {"time",
       {{"1.9.0", old},
        {"1.10.0", old},
        {"2.0.0-beta.1", old},
        {"4.0.0", old},
        {"2.0.0-beta.2", young},
        {"2.0.0", young},
        {"3.0.0-rc.1", young}}}};
  for (const auto& version : document["time"].items())
    document["versions"][version.key()] = Json::object();
  CHECK(Json::parse(filtered(Ecosystem::npm, document.dump()))["dist-tags"] ==
        Json{{"latest", "1.10.0"}, {"beta", "2.0.0-beta.1"}});
}

TEST_CASE("a young file of an old release of PyPI is left out") {
  const auto file = [](const char* name, const std::string& date) {
    return Json{{"filename", name}, {"upload-time", date}};
  };
  const Json page = {
      {"versions", {"1.0", "2.0"}},
      {"files",
       {file("a-1.0-py3-none-any.whl", young), file("a-1.0.zip", old), file("a-2.0.zip", young)}}};
  CHECK(Json::parse(filtered(Ecosystem::pypi, page.dump())) ==
        Json{{"versions", {"1.0"}}, {"files", {file("a-1.0.zip", old)}}});
  const std::string link =
      "<a data-requires-python='>3' href=a-1.0.zip data-upload-time=" + old + ">a</a>";
  CHECK(filtered(Ecosystem::pypi, "<A HREF=\"a-2.0.zip#x\">a</A>" + link) == link);
}

TEST_CASE("an index with nothing old enough is refused with the cause") {
  CHECK(filtered(Ecosystem::crates, R"({"vers":"1.0.0","pubtime":")" + young + "\"}") ==
        "package_too_new");
  CHECK(filtered(Ecosystem::crates, R"({"vers":"1.0.0"})") == "package_undated");
}

TEST_CASE("an index past the limit is refused") {
  std::string lines;
  for (std::size_t count = 0; count <= config::limits::package_index_versions; ++count)
    lines += "{\"vers\":\"1\"}\n";
  CHECK_THROWS_AS(Index::read({Ecosystem::crates, "a"}, lines), sys::Error);
}
