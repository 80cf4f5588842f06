#pragma once

#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "config/policy/operation.hpp"

/// Readers of what a request does. They do no I/O. Where servers could differ on a request, a
/// reader gives all that any of them would do, or calls it unreadable.
namespace devbox::proxy::operations {

/// Thrown by the readers, and caught by `read_request`. Its text quotes nothing of the request.
class Unreadable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Operations in the order of their first mention.
class Words {
 public:
  /// Throws past the limits on a name and on all of them.
  void add(std::string_view kind, std::string_view name);
  /// For a step that the protocol has no name for.
  void add_step(std::string_view word) { append(std::string(word)); }
  void add_all(const Words& other);
  const std::string& text() const { return text_; }

 private:
  void append(std::string word);

  std::string text_;
  std::set<std::string> later_;  ///< All but the first, which most requests end with.
};

/// What reading a request has found.
struct Findings {
  config::Operations operations() const { return {words.text(), read}; }

  Words words;
  config::ApiSet read;
  std::string problem;  ///< Why it could not be read as one of the APIs that were asked for.

  // What a refusal needs.
  bool is_batch = false;
  std::vector<std::string> ids;  ///< Of the JSON-RPC requests, as JSON.
  std::size_t documents = 0;     ///< GraphQL requests.
  bool lacks_document = false;   ///< A persisted query came as its hash alone.
  std::vector<std::string> refs;
  bool wants_report = false;
  bool has_sideband = false;
};

}  // namespace devbox::proxy::operations
