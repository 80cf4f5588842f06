#include "workspace/view/changed_bytes.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <span>
#include <tuple>

namespace devbox::workspace::view {
namespace {

using Word = std::uint64_t;

/// A shared mapping of a part of a file. Where the disk is full or the file has become shorter, a
/// store raises SIGBUS. Then plain memory takes the mapping's place, and it is no longer `whole`.
class Mapping {
 public:
  Mapping(int file, std::uint64_t offset, std::size_t size)
      : size_(size),
        start_(::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                      static_cast<off_t>(offset))),
        whole_(start_ != MAP_FAILED) {
    current = this;
    struct sigaction action{};
    action.sa_handler = [](int) { current->give_up(); };
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    ::sigaction(SIGBUS, &action, &former_);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    ::sigaction(SIGBUS, &former_, nullptr);
    if (start_ != MAP_FAILED) ::munmap(start_, size_);
  }

  bool whole() const { return whole_; }
  std::span<Word> words() const { return {static_cast<Word*>(start_), size_ / sizeof(Word)}; }

 private:
  void give_up() {
    whole_ = false;
    std::ignore = ::mmap(start_, size_, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  }

  static inline Mapping* current = nullptr;
  std::size_t size_;
  void* start_;
  std::atomic<bool> whole_;
  struct sigaction former_{};
};

Word word_at(std::string_view bytes, std::size_t index) {
  Word word = 0;
  std::memcpy(&word, bytes.data() + index * sizeof word, sizeof word);
  return word;
}

/// All ones in each byte of `word` that is not zero.
Word spread_over_bytes(Word word) {
  constexpr Word low_bits = 0x7f7f7f7f7f7f7f7f;
  return (((((word & low_bits) + low_bits) | word) & ~low_bits) >> 7) * 0xff;
}

/// A linker's output has a run of changed bytes every few bytes, too many for a system call each.
bool store_changes(int file, std::uint64_t offset, std::string_view data, std::string_view before) {
  const Mapping mapping(file, offset, data.size());
  if (!mapping.whole()) return false;
  const std::span<Word> words = mapping.words();
  for (std::size_t index = 0; index < words.size(); ++index) {
    const Word given = word_at(data, index);
    const Word changed = spread_over_bytes(given ^ word_at(before, index));
    if (changed == 0) continue;
    const std::atomic_ref stored(words[index]);
    Word present = word_at(before, index);
    while (!stored.compare_exchange_weak(present, (present & ~changed) | (given & changed))) {
    }
  }
  return mapping.whole();
}

bool write_each_run(int file, std::uint64_t offset, std::string_view data, std::string_view before,
                    std::size_t start) {
  for (; start < data.size(); ++start) {
    std::size_t end = start;
    while (end < data.size() && data[end] != before[end]) ++end;
    if (end == start) continue;
    const ssize_t written =
        ::pwrite(file, data.data() + start, end - start, static_cast<off_t>(offset + start));
    if (written < 0) return false;
    start += static_cast<std::size_t>(written) - 1;
  }
  return true;
}

}  // namespace

bool write_changed_bytes(int file, std::uint64_t offset, std::string_view data,
                         std::string_view before) {
  const auto unchanged_end = std::mismatch(data.rbegin(), data.rend(), before.rbegin()).first;
  if (unchanged_end == data.rend()) return true;
  // The last word is left to a write, which unlike a store tells those who watch the file.
  const auto last = static_cast<std::size_t>(data.rend() - unchanged_end - 1);
  const std::size_t stored = last - last % sizeof(Word);
  const bool done = store_changes(file, offset, data.substr(0, stored), before);
  return write_each_run(file, offset, data, before, done ? stored : 0);
}

}  // namespace devbox::workspace::view
