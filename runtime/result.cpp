#include "runtime/result.hpp"

#include "audit/json_text.hpp"
#include "sys/error.hpp"

namespace devbox::runtime {

ResultFile::ResultFile(const sys::Path& path, const sys::Path& project) {
  std::error_code error;
  path_ = canonical(path.parent_path(), error) / path.filename();
  if (error) {
    throw sys::Error("--result: " + path.parent_path().native() + ": " + error.message(),
                     "name a file in a directory that exists");
  }
  if (sys::is_within(path, project)) path_ = path;
  if (exists(path_, error) && !is_regular_file(path_, error)) {
    throw sys::Error("--result: " + path.native() + " is not a regular file", "name a file");
  }
}

void ResultFile::write(const RunResult& result) const {
  std::string json;
  audit::JsonObject object(json);
  const auto text = [&](std::string_view name, const std::string& value) {
    value.empty() ? object.null(name) : object.text(name, value);
  };
  text("run", result.run);
  object.number("exit", static_cast<std::uint64_t>(result.exit))
      .number("requests", result.requests)
      .number("denied", result.denied)
      .number("bytes_sent", result.bytes_sent)
      .key("changes");
  audit::JsonObject changes(json);
  changes.texts("held", std::vector<std::string>(result.held.begin(), result.held.end())).close();
  text("log_head", result.log_head);
  object.close_line();
  sys::replace_file(path_, json, 0644, sys::Links::refuse);
}

}  // namespace devbox::runtime
