#include "audit/read/run_reader.hpp"

#include <algorithm>

namespace devbox::audit {
namespace {

/// An outcome is late if it lies two or more blocks after its attempt.
constexpr std::uint64_t block_of(std::uint64_t offset) { return offset >> 19; }

}  // namespace

RunReader::RunReader(OpenLog log, LineParser& parser, const Warn& warn)
    : log_(std::move(log)), parser_(parser), warn_(warn), lines_(log_.file.get(), log_.log.start) {}

const Record* RunReader::next() {
  while (!ended_ && (waiting_.empty() || !waiting_.front().record->finished())) {
    if (!waiting_.empty() && block_of(lines_.offset()) >= block_of(waiting_.front().offset) + 2) {
      fetch_late_outcome(*waiting_.front().record);
      break;
    }
    ended_ = !read_line();
  }
  if (waiting_.empty()) return nullptr;
  spare_.push_back(std::move(waiting_.front().record));
  waiting_.pop_front();
  return spare_.back().get();
}

bool RunReader::read_line() {
  const auto line = lines_.next(log_.log.size);
  if (!line) {
    if (lines_.has_partial_line() && !log_.live) log_.report({"", lines_.offset()}, warn_);
    return false;
  }
  const LineTag tag = tag_of(line->text);
  const bool sound = (tag.kind == LineKind::attempt && add_attempt(*line)) ||
                     (tag.kind == LineKind::outcome && add_outcome(*line, tag.number));
  if (!sound) log_.report(*line, warn_);
  return true;
}

bool RunReader::add_attempt(const Line& line) {
  if (spare_.empty()) {
    spare_.push_back(
        std::make_unique<Record>(Record{.run = log_.log.run, .run_is_live = log_.live}));
  }
  if (!parser_.start(line.text, *spare_.back())) return false;
  const std::uint64_t id = spare_.back()->id;
  waiting_.push_back({std::move(spare_.back()), id, line.offset});
  spare_.pop_back();
  return true;
}

bool RunReader::add_outcome(const Line& line, std::uint64_t id) {
  if (waiting_.empty()) return true;
  // Ids are consecutive unless a line is damaged or lost.
  const std::uint64_t place = id - waiting_.front().id;
  const auto found = place < waiting_.size() && waiting_[place].id == id
                         ? waiting_.begin() + static_cast<std::ptrdiff_t>(place)
                         : std::ranges::find(waiting_, id, &Waiting::id);
  return found == waiting_.end() || parser_.merge(line.text, *found->record);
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
    if (tag.kind == LineKind::outcome && block > 0 && tag.number <= last_id_before[block - 1]) {
      late_->emplace(tag.number, line->offset);
    }
  }
}

void RunReader::fetch_late_outcome(Record& record) {
  if (!late_) find_late_outcomes();
  const auto found = late_->find(record.id);
  if (found == late_->end()) return;
  ForwardLines there(log_.file.get(), found->second);
  const auto line = there.next();
  if (line && !parser_.merge(line->text, record)) log_.report(*line, warn_);
}

}  // namespace devbox::audit
