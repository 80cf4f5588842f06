#include "proxy/io/buffer.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

namespace devbox::proxy {
namespace {

/// Blocks of one size, kept for reuse: malloc would return them to the kernel and fault them back.
struct FreeList {
  std::size_t size;
  std::size_t most;
  std::vector<std::unique_ptr<char[]>> blocks;
};

std::array<FreeList, 2>& free_lists() {
  // The large size leaves room for the framing and TLS records around one batch.
  thread_local std::array<FreeList, 2> all{FreeList{4 << 10, 256},
                                           FreeList{Buffer::batch + (32 << 10), 16}};
  return all;
}

std::pair<std::unique_ptr<char[]>, std::size_t> take_block(std::size_t size) {
  for (FreeList& list : free_lists()) {
    if (size > list.size) continue;
    if (list.blocks.empty()) return {std::make_unique_for_overwrite<char[]>(list.size), list.size};
    auto block = std::move(list.blocks.back());
    list.blocks.pop_back();
    return {std::move(block), list.size};
  }
  size += size / 2;
  return {std::make_unique_for_overwrite<char[]>(size), size};
}

}  // namespace

void Buffer::make_room(std::size_t count) {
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

void Buffer::give_back() {
  for (FreeList& list : free_lists()) {
    if (capacity_ == list.size && list.blocks.size() < list.most) {
      list.blocks.push_back(std::move(block_));
    }
  }
  block_.reset();
  capacity_ = start_ = end_ = 0;
}

}  // namespace devbox::proxy
