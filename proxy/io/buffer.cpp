#include "proxy/io/buffer.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

namespace devbox::proxy {
namespace {

/// Blocks of one size, kept for reuse: malloc would return them to the kernel and fault them back.
struct Shelf {
  std::size_t size;
  std::size_t most;
  std::vector<std::unique_ptr<char[]>> blocks;
};

std::array<Shelf, 2>& shelves() {
  // The large size leaves room for the framing and TLS records around one batch.
  thread_local std::array<Shelf, 2> all{Shelf{4 << 10, 256}, Shelf{Buffer::batch + (32 << 10), 16}};
  return all;
}

std::pair<std::unique_ptr<char[]>, std::size_t> take_block(std::size_t size) {
  for (Shelf& shelf : shelves()) {
    if (size > shelf.size) continue;
    if (shelf.blocks.empty())
      return {std::make_unique_for_overwrite<char[]>(shelf.size), shelf.size};
    auto block = std::move(shelf.blocks.back());
    shelf.blocks.pop_back();
    return {std::move(block), shelf.size};
  }
  size += size / 2;
  return {std::make_unique_for_overwrite<char[]>(size), size};
}

}  // namespace

std::span<char> Buffer::prepare(std::size_t count) {
  if (empty()) start_ = end_ = 0;
  if (capacity_ - end_ < count) {
    const std::size_t held = size();
    // Moving bytes down only when as many were consumed keeps the copying linear.
    if (held + count <= capacity_ && start_ >= held) {
      std::memmove(block_.get(), block_.get() + start_, held);
    } else {
      auto [block, capacity] = take_block(held + count);
      view().copy(block.get(), held);
      give_back();
      block_ = std::move(block);
      capacity_ = capacity;
    }
    start_ = 0;
    end_ = held;
  }
  return {block_.get() + end_, capacity_ - end_};
}

void Buffer::append(std::string_view bytes) {
  if (bytes.empty()) return;
  std::memcpy(prepare(bytes.size()).data(), bytes.data(), bytes.size());
  commit(bytes.size());
}

void Buffer::give_back() {
  for (Shelf& shelf : shelves()) {
    if (capacity_ == shelf.size && shelf.blocks.size() < shelf.most) {
      shelf.blocks.push_back(std::move(block_));
    }
  }
  block_.reset();
  capacity_ = start_ = end_ = 0;
}

}  // namespace devbox::proxy
