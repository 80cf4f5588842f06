#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace devbox::proxy {

struct Field {
  std::string_view name;
  std::string_view value;
};

/// Header fields in their order and letter case, in one buffer. Names compare without case.
/// Adding a field invalidates the views.
class Fields {
 public:
  void add(std::string_view name, std::string_view value);
  void erase(std::string_view name);
  void clear();

  /// The value of the first field called `name`.
  std::optional<std::string_view> find(std::string_view name) const;
  std::size_t size() const { return entries_.size(); }
  Field operator[](std::size_t index) const {
    const Entry& entry = entries_[index];
    const char* name = text_.data() + entry.start;
    return {{name, entry.name_size}, {name + entry.name_size, entry.value_size}};
  }

  struct Iterator {
    const Fields* fields;
    std::size_t index;
    Field operator*() const { return (*fields)[index]; }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

 private:
  struct Entry {
    std::size_t start;
    std::size_t name_size;
    std::size_t value_size;
  };

  std::string text_;
  std::vector<Entry> entries_;
};

/// The head of a request or response, the same for HTTP/1.1 and HTTP/2. What belongs to one
/// connection (Host, framing, hop-by-hop fields) is not among `fields`: each side writes its own.
struct Head {
  std::string method;
  std::string target;
  std::optional<std::string> authority;

  int status = 0;
  std::string phrase;

  Fields fields;
  /// The declared Content-Length. Replies to HEAD declare one and have no body.
  std::optional<std::uint64_t> length;
  bool has_body = false;
  /// The body ends only with its connection.
  bool until_close = false;
  /// Asks for, or with status 101 grants, a WebSocket. Its frames then travel as the body.
  bool websocket = false;

  bool is_interim() const { return status >= 100 && status < 200 && status != 101; }
  /// Empties the head and keeps its memory.
  void clear();
};

/// Whether a field describes the connection or the framing, and so is never passed on.
bool is_connection_field(std::string_view name);

/// Whether the comma-separated `list` holds `token`, in any letter case.
bool has_token(std::string_view list, std::string_view token);

}  // namespace devbox::proxy
