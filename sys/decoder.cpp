#include "sys/decoder.hpp"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <zlib.h>
#include <zstd.h>

#include <cstdint>
#include <new>
#include <utility>

#include "sys/library.hpp"

namespace devbox::sys {
namespace {

class Zlib final : public Decoder {
 public:
  explicit Zlib(bool may_be_bare) : may_be_bare_(may_be_bare) {
    constexpr int either_header = 32;
    if (inflateInit2_(&stream_, MAX_WBITS + either_header, ZLIB_VERSION, sizeof stream_) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~Zlib() override { inflateEnd(&stream_); }

  bool step(std::string_view& input, std::span<char>& output) override {
    if (complete_ && input.empty()) return true;
    if (std::exchange(may_be_bare_, false) && !begins_header(input.front())) {
      bare_ = inflateReset2(&stream_, -MAX_WBITS) == Z_OK;
    } else if (complete_ && bare_) {
      return false;
    }
    // A gzip file may have several members (RFC 1952, 2.2).
    if (complete_) inflateReset(&stream_);
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int status = inflate(&stream_, Z_SYNC_FLUSH);
    input.remove_prefix(input.size() - stream_.avail_in);
    output = output.last(stream_.avail_out);
    complete_ = status == Z_STREAM_END;
    return complete_ || status == Z_OK || status == Z_BUF_ERROR;
  }

 private:
  /// As the start of bare data, gzip's first byte is a reserved kind of block, and zlib's a stored
  /// one with padding that no encoder writes (RFC 1951, 3.2.3).
  static bool begins_header(char byte) { return byte == '\x1f' || (byte & 0x0f) == Z_DEFLATED; }

  bool may_be_bare_;
  bool bare_ = false;
  Library library_{"libz.so.1", "zlib"};
  DEVBOX_FUNCTION(library_, inflateInit2_);
  DEVBOX_FUNCTION(library_, inflate);
  DEVBOX_FUNCTION(library_, inflateReset);
  DEVBOX_FUNCTION(library_, inflateReset2);
  DEVBOX_FUNCTION(library_, inflateEnd);
  z_stream stream_{};
};

class Brotli final : public Decoder {
 public:
  Brotli() {
    if (state_ == nullptr) throw std::bad_alloc();
  }
  ~Brotli() override { BrotliDecoderDestroyInstance(state_); }

  bool step(std::string_view& input, std::span<char>& output) override {
    std::size_t unread = input.size();
    std::size_t room = output.size();
    const auto* from = reinterpret_cast<const std::uint8_t*>(input.data());
    auto* to = reinterpret_cast<std::uint8_t*>(output.data());
    const auto status = BrotliDecoderDecompressStream(state_, &unread, &from, &room, &to, nullptr);
    input.remove_prefix(input.size() - unread);
    output = output.last(room);
    complete_ = status == BROTLI_DECODER_RESULT_SUCCESS;
    return complete_ ? input.empty() : status != BROTLI_DECODER_RESULT_ERROR;
  }

 private:
  Library library_{"libbrotlidec.so.1", "Brotli (libbrotli1)"};
  DEVBOX_FUNCTION(library_, BrotliDecoderCreateInstance);
  DEVBOX_FUNCTION(library_, BrotliDecoderDecompressStream);
  DEVBOX_FUNCTION(library_, BrotliDecoderDestroyInstance);
  BrotliDecoderState* state_ = BrotliDecoderCreateInstance(nullptr, nullptr, nullptr);
};

class Zstd final : public Decoder {
 public:
  Zstd() {
    if (state_ == nullptr) throw std::bad_alloc();
    // HTTP allows a window of 8 MiB (RFC 9659); the library's own limit is 128.
    ZSTD_DCtx_setParameter(state_, ZSTD_d_windowLogMax, 23);
  }
  ~Zstd() override { ZSTD_freeDCtx(state_); }

  bool step(std::string_view& input, std::span<char>& output) override {
    if (complete_ && input.empty()) return true;
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const std::size_t status = ZSTD_decompressStream(state_, &to, &from);
    input.remove_prefix(from.pos);
    output = output.subspan(to.pos);
    complete_ = status == 0;
    return ZSTD_isError(status) == 0;
  }

 private:
  Library library_{"libzstd.so.1", "Zstandard (libzstd1)"};
  DEVBOX_FUNCTION(library_, ZSTD_createDCtx);
  DEVBOX_FUNCTION(library_, ZSTD_DCtx_setParameter);
  DEVBOX_FUNCTION(library_, ZSTD_decompressStream);
  DEVBOX_FUNCTION(library_, ZSTD_isError);
  DEVBOX_FUNCTION(library_, ZSTD_freeDCtx);
  ZSTD_DCtx* state_ = ZSTD_createDCtx();
};

}  // namespace

std::optional<Coding> coding_named(std::string_view name) {
  if (name == "gzip" || name == "x-gzip") return Coding::zlib;
  if (name == "deflate") return Coding::deflate;
  if (name == "br") return Coding::brotli;
  if (name == "zstd") return Coding::zstd;
  return std::nullopt;
}

std::unique_ptr<Decoder> Decoder::make(Coding coding) {
  if (coding == Coding::zlib || coding == Coding::deflate) {
    return std::make_unique<Zlib>(coding == Coding::deflate);
  }
  if (coding == Coding::brotli) return std::make_unique<Brotli>();
  return std::make_unique<Zstd>();
}

}  // namespace devbox::sys
