#include "runtime/approvals/approver_pool.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "sys/error.hpp"

namespace devbox::runtime {
namespace {

constexpr std::size_t programs_at_once = 4;
constexpr std::size_t output_bytes = 64 << 10;

}  // namespace

ApproverPool::ApproverPool(Questions& questions, Program program)
    : questions_(questions), program_(std::move(program)) {}

void ApproverPool::start(const Question& question) try {
  auto [request, text] = program_.prepare(question);
  // Files, not pipes: neither side can then block the other.
  const sys::Descriptor input = sys::memory_file(text);
  Running running{.question = question, .output = sys::memory_file("")};
  request.descriptors = {input.get(), running.output.get()};
  running.child = sys::spawn(request);
  running.end = running.child.watch();
  running_.emplace(question.id, std::move(running));
} catch (const sys::Error& error) {
  program_.failed(question, error.what());
}

void ApproverPool::conclude(Running running) const try {
  if (const int status = running.child.wait(); status != 0) {
    throw sys::Error("it exited with status " + std::to_string(status));
  }
  ::lseek(running.output.get(), 0, SEEK_SET);
  const auto output = sys::read_all(running.output.get(), output_bytes);
  if (!output) sys::throw_errno("cannot read its output");
  program_.answered(running.question, *output);
} catch (const std::exception& error) {
  program_.failed(running.question, error.what());
}

void ApproverPool::match_open_questions() {
  const std::vector<Question> open = questions_.open();
  const auto is_closed = [&](std::uint64_t id) {
    return !std::ranges::binary_search(open, id, {}, &Question::id);
  };
  std::erase_if(put_, is_closed);
  std::erase_if(running_, [&](const auto& entry) { return is_closed(entry.first); });
  for (const Question& question : open) {
    const bool host_is_busy = std::ranges::any_of(
        running_, [&](const auto& entry) { return entry.second.question.host == question.host; });
    if (running_.size() < programs_at_once && !host_is_busy && put_.insert(question.id).second) {
      start(question);
    }
  }
}

void ApproverPool::work(int stop) {
  using std::chrono::milliseconds;
  for (;;) {
    const auto present = Questions::Clock::now();
    const auto wait = std::min<Questions::Clock::duration>(questions_.expire(present) - present,
                                                           std::chrono::hours(1));
    if (program_.prepare) match_open_questions();
    std::vector<pollfd> watched{{stop, POLLIN}, {questions_.changes(), POLLIN}};
    for (const auto& [id, running] : running_) watched.push_back({running.end.get(), POLLIN});
    ::poll(watched.data(), watched.size(),
           static_cast<int>(std::chrono::ceil<milliseconds>(wait).count()));
    if (watched[0].revents != 0) return;
    auto running = running_.begin();
    for (const pollfd& child : std::span(watched).subspan(2)) {
      const auto current = running++;
      if (child.revents != 0) conclude(std::move(running_.extract(current).mapped()));
    }
  }
}

}  // namespace devbox::runtime
