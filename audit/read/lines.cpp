#include "audit/read/lines.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "sys/error.hpp"

namespace devbox::audit {
namespace {

constexpr std::size_t least_read = 4 << 10;
constexpr std::size_t usual_read = 128 << 10;
constexpr std::size_t longest_line = 4 << 20;

/// Reads start small, since most logs are, and double while lines do not fit.
std::size_t next_size(const std::string& buffer, std::size_t kept) {
  return std::max(std::clamp(buffer.size() * 2, least_read, usual_read), kept * 2);
}

std::string_view read_at(int fd, std::string& buffer, std::uint64_t offset, std::size_t size) {
  if (buffer.size() < size + Line::padding) buffer.resize(size + Line::padding);
  const ssize_t got =
      TEMP_FAILURE_RETRY(::pread(fd, buffer.data(), size, static_cast<off_t>(offset)));
  return {buffer.data(), static_cast<std::size_t>(sys::checked(got, "cannot read a log"))};
}

}  // namespace

std::optional<Line> ForwardLines::next(std::uint64_t end) {
  std::size_t length = unread_.find('\n');
  while (length == unread_.npos && unread_.size() < longest_line) {
    const std::size_t had = unread_.size();
    unread_ = read_at(fd_, buffer_, offset_, std::min(next_size(buffer_, had), end - offset_));
    if (unread_.size() <= had) return std::nullopt;
    length = unread_.find('\n');
  }
  const Line line{unread_.substr(0, length), offset_};
  const std::size_t used = std::min(line.text.size() + 1, unread_.size());
  unread_.remove_prefix(used);
  offset_ += used;
  return line;
}

BackwardLines::BackwardLines(int fd, std::uint64_t end) : fd_(fd), start_(end) {
  take_last_line(0);
}

/// Removes what follows the last newline before the final `ending` bytes, and returns its size.
std::size_t BackwardLines::take_last_line(std::size_t ending) {
  const auto find = [&] {
    return unread_.size() > ending ? unread_.rfind('\n', unread_.size() - ending - 1) + 1 : 0;
  };
  while (find() == 0 && start_ > 0 && unread_.size() < longest_line) {
    const std::uint64_t end = offset();
    start_ = end - std::min<std::uint64_t>(end, next_size(buffer_, unread_.size()));
    unread_ = read_at(fd_, buffer_, start_, end - start_);
  }
  const std::size_t size = unread_.size() - find();
  unread_.remove_suffix(size);
  return size;
}

std::optional<Line> BackwardLines::next() {
  const std::size_t size = take_last_line(1);
  if (size == 0) return std::nullopt;
  return Line{{unread_.data() + unread_.size(), size - 1}, offset()};
}

}  // namespace devbox::audit
