#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace devbox::workspace::view {

/// A shared mapping inside has pages of its own, and the kernel writes each back as a whole. This
/// keeps what they held at first, so that only the bytes which the sandbox changed are written and
/// the host's writes to the rest stay.
class MappedPages {
 public:
  MappedPages() = default;
  MappedPages(const MappedPages&) = delete;
  MappedPages& operator=(const MappedPages&) = delete;
  ~MappedPages() { forget_before(UINT64_MAX); }

  bool is_used() const { return used_; }
  /// The kernel's cache now has `size` bytes at `offset`: `data`, and zeros after it.
  void note_cached(std::uint64_t offset, std::uint64_t size, std::string_view data);
  /// False, with errno set, on failure.
  bool write_back(int file, std::uint64_t offset, std::string_view data);
  /// What the kernel had cached of that range is zeros now.
  void note_hole(std::uint64_t offset, std::uint64_t size) { update(offset, size, {}); }

  /// Whether those of all files take so much memory that the kernel should drop its copies.
  static bool are_too_many();
  /// A point in time, for `forget_before`.
  static std::uint64_t mark();
  /// The kernel has dropped the pages that it had at `mark`.
  void forget_before(std::uint64_t mark);

 private:
  struct Page {
    std::string bytes;  ///< Less their final zeros.
    std::uint64_t cached_at = 0;
  };

  void update(std::uint64_t offset, std::uint64_t size, std::string_view data);

  std::map<std::uint64_t, Page> pages_;  ///< By offset.
  bool used_ = false;
};

}  // namespace devbox::workspace::view
