#include "proxy/credentials/body/compressed.hpp"

#include <array>
#include <cstdint>
#include <deque>
#include <utility>

#include "config/limits.hpp"
#include "proxy/credentials/body/plain.hpp"
#include "sys/error.hpp"

namespace devbox::proxy::credentials {
namespace {

class DecodingScanner final : public BodyScanner {
 public:
  DecodingScanner(sys::Coding coding, Inspection& inspection)
      : coding_(coding), inspection_(inspection), plain_(inspection) {}

  void feed(std::string_view bytes) override {
    input_.erase(0, std::exchange(read_, 0));
    input_ += bytes;
  }
  void finish() override { finishing_ = true; }
  bool busy() const override { return has_input() || finishing_; }

  Result<std::string_view> take() override try {
    if ((coding_ == sys::Coding::brotli || coding_ == sys::Coding::zstd) && !window_) {
      window_ = inspection_.watchlist.reserve_memory();
      if (!window_) return Failure{503, "too_many_requests", "too many bodies are being decoded"};
    }
    if (has_input()) {
      if (!decode()) {
        auto last = plain_.take();
        if (std::holds_alternative<Failure>(last)) return last;
        return inspection_.unreadable("its compressed data is damaged");
      }
    } else if (std::exchange(finishing_, false)) {
      if (decoder_ && !decoder_->complete()) {
        return inspection_.unreadable("its compressed data is cut short");
      }
      plain_.finish();
    }
    return plain_.take();
  } catch (const sys::Error& error) {
    return Failure{503, "guard_failed", error.what(), error.remedy()};
  }

  std::uint64_t decoded() const { return decoded_; }

  /// Whether all that `input`, the last to be fed, says has come out. zlib keeps no whole symbol
  /// back, and a sender's flush ends in an empty stored block (RFC 1951, 3.2.4).
  bool is_flushed(std::string_view input) const {
    using namespace std::literals;
    return (coding_ == sys::Coding::zlib || coding_ == sys::Coding::deflate) &&
           input.ends_with("\0\0\xff\xff"sv);
  }

 private:
  bool has_input() const { return read_ < input_.size() || output_full_; }

  bool decode() {
    if (!decoder_) decoder_ = sys::Decoder::make(coding_);
    std::array<char, 64 << 10> output;
    std::span<char> room = output;
    std::string_view unread = std::string_view(input_).substr(read_);
    const bool sound = decoder_->step(unread, room);
    read_ = input_.size() - unread.size();
    output_full_ = room.empty();
    decoded_ += output.size() - room.size();
    plain_.feed({output.data(), output.size() - room.size()});
    return sound;
  }

  sys::Coding coding_;
  Inspection& inspection_;
  PlainScanner plain_;
  std::shared_ptr<void> window_;
  std::unique_ptr<sys::Decoder> decoder_;
  std::string input_;
  std::size_t read_ = 0;
  std::uint64_t decoded_ = 0;
  bool output_full_ = false;
  bool finishing_ = false;
};

class WatchingScanner final : public BodyScanner {
 public:
  WatchingScanner(std::optional<sys::Coding> declared, Inspection& inspection)
      : raw_(inspection), inner_{inspection.watchlist, Treatment::stop}, declared_(declared) {
    if (declared) decoding_.emplace(*declared, inner_);
  }

  void feed(std::string_view bytes) override { raw_.feed(bytes); }
  void finish() override {
    raw_.finish();
    finishing_ = true;
  }
  bool busy() const override { return raw_.busy() || (decoding_ && decoding_->busy()); }

  Result<std::string_view> take() override {
    if (!decoding_ || !decoding_->busy()) {
      auto result = raw_.take();
      const auto* bytes = std::get_if<std::string_view>(&result);
      if (bytes != nullptr && !declared_) look_for_gzip(*bytes);
      if (bytes == nullptr || !decoding_) return result;
      waiting_ += *bytes;
      decoding_->feed(*bytes);
      if (finishing_) decoding_->finish();
    }
    return decode();
  }

 private:
  /// Once the first `size` bytes of `waiting_` had been read, `decoded` bytes had come out.
  struct Mark {
    std::size_t size;
    std::uint64_t decoded;
  };

  void look_for_gzip(std::string_view bytes) {
    constexpr std::string_view magic = "\x1f\x8b\x08";
    const std::size_t earlier = start_.size();
    if (earlier == magic.size()) return;
    start_ += bytes.substr(0, magic.size() - earlier);
    if (start_ == magic)
      decoding_.emplace(sys::Coding::zlib, inner_).feed(magic.substr(0, earlier));
  }

  Result<std::string_view> decode() {
    auto result = decoding_->take();
    if (const auto* failure = std::get_if<Failure>(&result)) {
      if (declared_ || failure->reason != "uninspectable") return result;
      // It only began like gzip, as a part of a split archive does.
      decoding_.reset();
      return release(waiting_.size());
    }
    cleared_ += std::get<std::string_view>(result).size();
    if (decoding_->busy()) return std::string_view();
    if (finishing_ && !raw_.busy()) return release(waiting_.size());

    if (cleared_ == decoding_->decoded() && decoding_->is_flushed(waiting_)) {
      marks_.clear();
      return release(waiting_.size());
    }

    // A decoder may sit on input, so that is known clean only once later output is.
    std::size_t size = 0;
    for (; !marks_.empty() && marks_.front().decoded < cleared_; marks_.pop_front()) {
      size = marks_.front().size;
    }
    if (!marks_.empty() && marks_.back().decoded == decoding_->decoded()) marks_.pop_back();
    marks_.push_back({waiting_.size(), decoding_->decoded()});
    if (waiting_.size() - size > config::limits::unsearched_bytes) {
      return inner_.unreadable("too much of its compressed data decodes to nothing");
    }
    return release(size);
  }

  std::string_view release(std::size_t size) {
    for (Mark& mark : marks_) mark.size -= size;
    released_.assign(waiting_, 0, size);
    waiting_.erase(0, size);
    return released_;
  }

  PlainScanner raw_;
  Inspection inner_;
  bool declared_;
  bool finishing_ = false;
  std::string start_;
  std::optional<DecodingScanner> decoding_;
  std::uint64_t cleared_ = 0;  ///< Decoded bytes that are past suspicion.
  std::string waiting_;
  std::deque<Mark> marks_;
  std::string released_;
};

}  // namespace

std::unique_ptr<BodyScanner> decoding_scanner(sys::Coding coding, Inspection& inspection) {
  return std::make_unique<DecodingScanner>(coding, inspection);
}

std::unique_ptr<BodyScanner> watching_scanner(std::optional<sys::Coding> declared,
                                              Inspection& inspection) {
  return std::make_unique<WatchingScanner>(declared, inspection);
}

}  // namespace devbox::proxy::credentials
