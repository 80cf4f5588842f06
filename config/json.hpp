#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace devbox::config {

/// A JSON value that knows where it is written.
struct Json {
  enum class Kind { null, boolean, number, string, array, object };

  /// The member of an object with this name, or null.
  const Json* find(std::string_view member) const;
  /// The value as JSON on one line.
  std::string dump() const;

  Kind kind = Kind::null;
  std::string text;         ///< A string's content; any other scalar as written.
  std::vector<Json> items;  ///< An array's items or an object's members, in order.
  std::string name;         ///< Of a member.

  /// Byte offsets into the source.
  std::size_t name_begin = 0;
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// `text` as a JSON string.
std::string json_string(std::string_view text);

/// A file of JSON with comments and trailing commas. One that holds no value is an empty object.
class Document {
 public:
  /// `name` stands in messages. Throws `sys::Error` with the line and column.
  Document(std::string name, std::string source);
  /// A value that comes from no file, such as a flag's.
  Document(std::string name, Json root) : name_(std::move(name)), root_(std::move(root)) {}

  const std::string& name() const { return name_; }
  const std::string& source() const { return source_; }
  const Json& root() const { return root_; }

  /// "NAME:LINE", or the name alone if there is no source.
  std::string place(std::size_t offset) const;
  /// Throws "NAME:LINE:COLUMN: `cause`".
  [[noreturn]] void fail(std::size_t offset, std::string_view cause, std::string remedy = {}) const;

 private:
  std::size_t line_of(std::size_t offset) const;

  std::string name_;
  std::string source_;
  std::vector<std::size_t> line_starts_;
  Json root_;
};

}  // namespace devbox::config
