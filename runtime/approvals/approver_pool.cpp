#include "runtime/approvals/approver_pool.hpp"

#include <unistd.h>

#include <algorithm>

#include "sys/error.hpp"

namespace devbox::runtime {
namespace {

constexpr std::size_t programs_at_once = 4;
constexpr std::size_t output_bytes = 64 << 10;

}  // namespace

ApproverPool::ApproverPool(sys::EventLoop& loop, Questions& questions, Program program)
    : loop_(loop), questions_(questions), program_(std::move(program)) {
  update();
}

void ApproverPool::start(const Question& question) try {
  auto [request, text] = program_.prepare(question);
  // Files, not pipes: neither side can then block the other.
  const sys::Descriptor input = sys::memory_file(text);
  Running running{.question = question, .output = sys::memory_file("")};
  request.descriptors = {input.get(), running.output.get()};
  running.child = sys::spawn(request);
  running.end = running.child.watch();
  running.watch = std::make_unique<sys::Watch>(loop_, running.end.get());
  running.watch->on_readable([this, id = question.id] {
    conclude(std::move(running_.extract(id).mapped()));
    update();
  });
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

void ApproverPool::update() {
  expiry_.at(questions_.expire(Questions::Clock::now()), [this] { update(); });
  if (program_.prepare) match_open_questions();
  changes_.on_readable([this] { update(); });
}

}  // namespace devbox::runtime
