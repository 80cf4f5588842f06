#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace devbox::proxy {

/// The bytes from `start` up to `end`.
struct Extent {
  std::size_t start;
  std::size_t end;
};

/// One way to read a stretch of traffic, with the place that each of its bytes comes from.
struct Reading {
  /// `part` of `traffic`, byte for byte.
  static Reading of(std::string_view traffic, Extent part);

  std::string text;
  std::vector<Extent> sources;
};

/// The character that starts an escape.
enum class Escapes : char { percent = '%', json = '\\' };

/// `reading` with its escapes decoded, and without line breaks, which encoders put into long base64
/// and hex. What is not a whole escape stays.
Reading unescape(const Reading& reading, Escapes escapes);

}  // namespace devbox::proxy
