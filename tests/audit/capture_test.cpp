#include <nlohmann/json.hpp>

#include "audit/redact.hpp"
#include "audit/show/formats.hpp"
#include "tests/audit/sample_log.hpp"

namespace devbox::audit {

using nlohmann::json;

namespace {

json shown(const Record& record) {
  std::string line;
  append_record(line, record, Format::json);
  return json::parse(line);
}

}  // namespace

TEST_CASE("texts lose the values of secret keys, and words that look like tokens") {
  for (const auto& [text, stored] : std::vector<std::pair<std::string, std::string>>{
           {R"({"password": "a \" b", "max_tokens": 5})",
            R"({"password": "[redacted]", "max_tokens": 5})"},
           {R"({"auth":{"client_secret":"x"}})", R"({"auth":{"client_secret":"[redacted]"}})"},
           {"user=ann&api_key=x y&z=1", "user=ann&api_key=[redacted]&z=1"},
           {"a%5Bpassword%5D=x&b[token]=y&c[d]=z",
            "a%5Bpassword%5D=[redacted]&b[token]=[redacted]&c[d]=z"},
           {"Content-Disposition: form-data; name=\"password\"\r\n\r\nx\r\ny\r\n--b",
            "Content-Disposition: form-data; name=\"password\"\r\n\r\n[redacted]\r\n--b"},
           {"say \"password\"\r\n\r\nx", "say \"password\"\r\n\r\nx"},
           {"DB_PASS='x'\nPORT=1", "DB_PASS='[redacted]'\nPORT=1"},
           {"<Password>x</Password><a>b</a>", "<Password>[redacted]</Password><a>b</a>"},
           {"use ghp_a1b2c3d4e5f6g7h8 now", "use [redacted] now"},
           {"the key to getElementsByTagName", "the key to getElementsByTagName"},
           {"token=", "token="}}) {
    CHECK(redacted_text(text) == stored);
  }
  CHECK(redacted_field("X-Api-Key", "short") == "[redacted]");
  CHECK(redacted_field("Location", "/a?state=abc") == "/a?state=");
}

TEST_CASE("capture is off by default, and bounded, censored and redacted when on") {
  const tests::Scratch scratch;
  {
    Writer writer(scratch.path(), "run", RunInfo{"curl"});
    writer.set_censor([](std::string& text) {
      if (const auto at = text.find("hunter"); at != text.npos) text.replace(at, 6, "#");
    });
    for (const bool on : {false, true}) {
      if (on) writer.set_capture(true, 20);
      const auto id = writer.begin(tests::request(true, "hunter.example", "/"));
      writer.capture_field(id, Side::request, "Cookie", "a=b");
      writer.capture_field(id, Side::request, "Accept", "é \"hunter\"");
      writer.capture_body(id, Side::request, "one hunter ");
      writer.capture_body(id, Side::request, "two hunter three");
      writer.capture_body(id, Side::response, std::string("\0\1", 2));
      writer.end(id, {.status = 200});
    }
  }
  const tests::Reading reading(scratch);
  CHECK(reading.records.at(0).host == "#.example");
  CHECK(shown(reading.records.at(0)).size() == 17);
  CHECK(shown(reading.records.at(1))["capture"] == json::parse(R"({
    "request": {"headers": [["Cookie", "[redacted]"], ["Accept", "é \"#\""]],
                "body": "one # two ", "body_cut": true},
    "response": {"headers": [], "body": null, "body_cut": false}})"));
}

TEST_CASE("hostile texts stay inert in the table and in CSV") {
  const Record record{.protocol = "https", .path = "/\x1b[2J\n;=1", .command = "=cmd|\"x\""};
  std::string table;
  std::string csv;
  append_record(table, record, Format::table);
  append_record(csv, record, Format::csv);
  CHECK(table.find(R"(/\x1b[2J\x0a)") != std::string::npos);
  CHECK(csv.find(R"("/\x1b[2J\x0a;'=1")") != std::string::npos);
  CHECK(csv.find(R"("'=cmd|""x""")") != std::string::npos);
}

}  // namespace devbox::audit
