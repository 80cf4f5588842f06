#include "audit/read/run_reader.hpp"

#include <algorithm>
#include <cstring>

namespace devbox::audit {
namespace {

/// An outcome is late if it lies two or more blocks after its attempt.
constexpr std::uint64_t block_of(std::uint64_t offset) { return offset >> 19; }

/// Several times as fast as `find`, on lines that are full of the needle's first character.
bool holds(std::string_view line, std::string_view needle) {
  return ::memmem(line.data(), line.size(), needle.data(), needle.size()) != nullptr;
}

}  // namespace

RunReader::RunReader(OpenLog log, LineParser& parser, const Warn& warn)
    : log_(std::move(log)), parser_(parser), warn_(warn), lines_(log_.file.get(), log_.log.start) {}

const Record* RunReader::next() {
  for (settle_first(); !waiting_.empty(); settle_first()) {
    std::unique_ptr<Record> record = std::move(waiting_.front().record);
    waiting_.pop_front();
    if (record) return spare_.emplace_back(std::move(record)).get();
  }
  return nullptr;
}

void RunReader::settle_first() {
  while (!ended_ && (waiting_.empty() || !waiting_.front().is_settled())) {
    if (!waiting_.empty() && block_of(lines_.offset()) >= block_of(waiting_.front().offset) + 2) {
      return fetch_late_outcome(waiting_.front());
    }
    ended_ = !read_line();
  }
}

bool RunReader::read_line() {
  const auto line = lines_.next(log_.log.size);
  if (!line) {
    if (lines_.has_partial_line() && !log_.live && !log_.log.files)
      log_.report({"", lines_.offset()}, warn_);
    return false;
  }
  const LineTag tag = tag_of(line->text);
  if (log_.log.files) {
    if (tag.kind == LineKind::file && !add_attempt(*line, 0)) log_.report(*line, warn_);
    return true;
  }
  const bool sound = (tag.kind == LineKind::attempt && add_attempt(*line, tag.number)) ||
                     (tag.updates_attempt() && add_outcome(*line, tag.number));
  if (!sound) log_.report(*line, warn_);
  return true;
}

/// A line that is torn, or has the hole that a power cut leaves, is parsed and so reported.
bool RunReader::can_pass_over(std::string_view line) const {
  return !log_.log.needle.empty() && line.ends_with('}') && line.find('\0') == line.npos &&
         !holds(line, log_.log.needle);
}

std::unique_ptr<Record> RunReader::parse_attempt(const Line& line) {
  if (spare_.empty()) {
    spare_.push_back(std::make_unique<Record>(log_.blank_record()));
  }
  if (!parser_.start(line.text, *spare_.back())) return nullptr;
  std::unique_ptr<Record> record = std::move(spare_.back());
  spare_.pop_back();
  return record;
}

bool RunReader::add_attempt(const Line& line, std::uint64_t id) {
  if (can_pass_over(line.text)) {
    // A denial is whole on one line. Only what was allowed has an outcome to wait for.
    const bool whole = holds(line.text, R"("decision":"deny")");
    waiting_.push_back({nullptr, id, line.offset, whole});
    return true;
  }
  std::unique_ptr<Record> record = parse_attempt(line);
  if (!record) return false;
  waiting_.push_back({std::move(record), id, line.offset});
  return true;
}

bool RunReader::merge_outcome(const Line& line, Waiting& waiting) {
  if (!waiting.record) {
    waiting.passed_over = tag_of(line.text).kind == LineKind::outcome;
    if (can_pass_over(line.text)) return true;
    ForwardLines there(log_.file.get(), waiting.offset);
    if (const auto attempt = there.next()) waiting.record = parse_attempt(*attempt);
  }
  return waiting.record && parser_.merge(line.text, *waiting.record);
}

bool RunReader::add_outcome(const Line& line, std::uint64_t id) {
  if (waiting_.empty()) return true;
  // Ids are consecutive unless a line is damaged or lost.
  const std::uint64_t place = id - waiting_.front().id;
  const auto found = place < waiting_.size() && waiting_[place].id == id
                         ? waiting_.begin() + static_cast<std::ptrdiff_t>(place)
                         : std::ranges::find(waiting_, id, &Waiting::id);
  return found == waiting_.end() || merge_outcome(line, *found);
}

void RunReader::find_late_outcomes() {
  late_.emplace();
  std::uint64_t last_id = 0;
  std::vector<std::uint64_t> last_id_before;  // By block.
  ForwardLines ahead(log_.file.get(), waiting_.front().offset);
  while (const auto line = ahead.next(log_.log.size)) {
    const std::uint64_t block = block_of(line->offset);
    if (last_id_before.size() <= block) last_id_before.resize(block + 1, last_id);
    const LineTag tag = tag_of(line->text);
    if (tag.kind == LineKind::attempt) last_id = tag.number;
    if (tag.updates_attempt() && block > 0 && tag.number <= last_id_before[block - 1]) {
      (*late_)[tag.number] = line->offset;
    }
  }
}

void RunReader::fetch_late_outcome(Waiting& waiting) {
  if (!late_) find_late_outcomes();
  const auto found = late_->find(waiting.id);
  if (found == late_->end()) return;
  ForwardLines there(log_.file.get(), found->second);
  const auto line = there.next();
  if (line && !merge_outcome(*line, waiting)) log_.report(*line, warn_);
}

}  // namespace devbox::audit
