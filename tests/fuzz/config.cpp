// A config file is refused with a place, or has true offsets and survives being written again.
#include "config/json.hpp"
#include "sys/error.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {
namespace {

using config::Document;
using config::Json;

void check_offsets(const Json& value) {
  std::size_t reached = value.begin;
  for (const Json& item : value.items) {
    require(reached <= item.begin && item.begin < item.end && item.end <= value.end);
    reached = item.end;
    check_offsets(item);
  }
}

}  // namespace

void examine(std::string_view input) {
  std::string written;
  try {
    const Document document("file", std::string(input));
    require(document.root().end <= document.source().size());
    check_offsets(document.root());
    written = document.root().dump();
  } catch (const sys::Error& error) {
    return require(std::string_view(error.what()).starts_with("file:"));
  }
  require(Document("again", written).root().dump() == written);
}

}  // namespace devbox::fuzz
