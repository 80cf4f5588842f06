#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

namespace devbox::proxy {

/// A queue of bytes that holds memory only while it is in use, so idle connections cost little.
class Buffer {
 public:
  /// How much one read asks for, and about how much may wait for one peer.
  static constexpr std::size_t batch = 128 << 10;

  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { give_back(); }

  std::string_view view() const { return {block_.get() + start_, size()}; }
  std::size_t size() const { return end_ - start_; }
  bool empty() const { return start_ == end_; }

  /// Room for at least `count` more bytes, of which `commit` appends some. Invalidates views.
  std::span<char> prepare(std::size_t count) {
    if (empty()) start_ = end_ = 0;
    if (capacity_ - end_ < count) make_room(count);
    return {block_.get() + end_, capacity_ - end_};
  }
  void commit(std::size_t count) { end_ += count; }
  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(prepare(bytes.size()).data(), bytes.data(), bytes.size());
    commit(bytes.size());
  }
  /// Drops bytes from the front. Views of them stay valid until the next call of another kind.
  void consume(std::size_t count) { start_ += count; }
  /// Gives up the memory if the buffer is empty.
  void shrink() {
    if (block_ && empty()) give_back();
  }

 private:
  void make_room(std::size_t count);
  void give_back();

  std::unique_ptr<char[]> block_;
  std::size_t capacity_ = 0;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
};

}  // namespace devbox::proxy
