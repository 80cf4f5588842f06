#pragma once

#include <cstdint>
#include <memory>

#include "audit/read/lines.hpp"
#include "audit/record.hpp"

namespace devbox::audit {

enum class LineKind {
  header,   ///< Its number is the format's version.
  attempt,  ///< Its number is the record's id, as is an outcome's.
  progress,
  outcome,
  event,
  file,
  lost,  ///< Its number counts the lines that a full disk cost.
  damaged,
};

struct LineTag {
  bool updates_attempt() const { return kind == LineKind::outcome || kind == LineKind::progress; }

  LineKind kind;
  std::uint64_t number;
};

/// What a line is, by its first key and value alone.
LineTag tag_of(std::string_view line);

class LineParser {
 public:
  LineParser();
  ~LineParser();

  /// Lays the fields of an attempt or outcome over `record`. Unknown keys are passed over.
  /// False if the line is damaged; the record then gains no duration.
  [[nodiscard]] bool merge(std::string_view padded_line, Record& record);
  /// Makes `record` the attempt or the file record on this line.
  [[nodiscard]] bool start(std::string_view padded_line, Record& record);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace devbox::audit
