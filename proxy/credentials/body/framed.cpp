#include "proxy/credentials/body/framed.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <utility>

#include "config/limits.hpp"
#include "proxy/credentials/body/plain.hpp"

namespace devbox::proxy::credentials {
namespace {

/// The XOR mask of a WebSocket frame, at some place in its payload (RFC 6455, 5.3).
struct Mask {
  void append(std::string& to, std::string_view bytes) {
    const std::size_t start = to.size();
    to += bytes;
    if (key == std::array<char, 4>{}) return;
    for (std::size_t i = start; i < to.size(); ++i)
      to[i] = static_cast<char>(to[i] ^ key[at++ % 4]);
  }

  std::array<char, 4> key{};
  std::size_t at = 0;
};

struct Frame {
  std::string header;
  std::uint64_t left = 0;  ///< Of the payload.
  Mask mask = {};
  bool last = true;      ///< It ends its message.
  bool control = false;  ///< It is a message of its own, which may stand inside another.
  bool compressed = false;
};

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<std::uint8_t>(byte);
  return value;
}

// RFC 6455, 5.2.
std::optional<Frame> websocket_header(std::string_view input) {
  if (input.size() < 2) return std::nullopt;
  const auto first = static_cast<std::uint8_t>(input[0]);
  const auto second = static_cast<std::uint8_t>(input[1]);
  const unsigned length = second & 0x7fU;
  const std::size_t extended = length < 126 ? 0 : (length == 126 ? 2 : 8);
  const std::size_t key_size = (second & 0x80) != 0 ? 4 : 0;
  if (input.size() < 2 + extended + key_size) return std::nullopt;
  Frame frame{.header = std::string(input.substr(0, 2 + extended + key_size)),
              .left = extended == 0 ? length : big_endian(input.substr(2, extended)),
              .last = (first & 0x80) != 0,
              .control = (first & 0x08) != 0,
              .compressed = (first & 0x40) != 0};
  input.copy(frame.mask.key.data(), key_size, 2 + extended);
  return frame;
}

// One byte of flags and four of length.
std::optional<Frame> grpc_header(std::string_view input) {
  if (input.size() < 5) return std::nullopt;
  return Frame{.header = std::string(input.substr(0, 5)),
               .left = big_endian(input.substr(1, 4)),
               .compressed = (input[0] & 1) != 0};
}

// Four bytes of length, which counts them too.
std::optional<Frame> amazon_header(std::string_view input) {
  if (input.size() < 4) return std::nullopt;
  return Frame{.header = std::string(input.substr(0, 4)),
               .left = std::max<std::uint64_t>(big_endian(input.substr(0, 4)), 4) - 4};
}

std::optional<Frame> header_of(Framing framing, std::string_view input) {
  if (framing == Framing::websocket) return websocket_header(input);
  return framing == Framing::grpc ? grpc_header(input) : amazon_header(input);
}

class FramedScanner final : public BodyScanner {
 public:
  FramedScanner(Framing framing, Inspection& inspection)
      : framing_(framing), inspection_(inspection), plain_(inspection) {}

  void feed(std::string_view bytes) override {
    input_ += bytes;
    busy_ = true;
  }
  void finish() override { busy_ = finished_ = true; }
  bool busy() const override { return busy_; }

  Result<std::string_view> take() override {
    busy_ = false;
    output_.clear();
    std::string_view input = input_;
    while (!failure_ && (reading_ || read_header(input)) && read_payload(input)) reading_.reset();
    if (finished_ && !failure_) search(true);
    if (failure_) return *failure_;
    // The start of a header passes as it came. That of a control frame's payload is unsearched.
    if (finished_ && !reading_) output_ += input;
    if (finished_) input = {};
    input_.erase(0, input_.size() - input.size());
    return std::string_view(output_);
  }

 private:
  bool read_header(std::string_view& input) {
    auto frame = header_of(framing_, input);
    if (!frame) return false;
    // A gRPC client compresses without asking the origin, and would not work at all.
    const bool excused = framing_ == Framing::grpc && inspection_.treatment != Treatment::scrub;
    if (frame->compressed && !excused) return fail("a message is compressed");
    if (frame->control && frame->left > 125) return fail("a control frame is too long");
    if (writing_.size() > 2 * config::limits::held_back_bytes) return fail("it has empty frames");
    input.remove_prefix(frame->header.size());
    reading_ = frame;
    if (!frame->control) writing_.push_back(std::move(*frame));
    return true;
  }

  /// True at the end of the frame.
  bool read_payload(std::string_view& input) {
    Frame& frame = *reading_;
    if (frame.control && input.size() < frame.left) return false;
    const std::string_view bytes = input.substr(0, frame.left);
    input.remove_prefix(bytes.size());
    Mask mask = frame.mask;
    payload_.clear();
    frame.mask.append(payload_, bytes);
    frame.left -= bytes.size();
    if (frame.control) {
      failure_ = inspection_.treat(payload_);
      mask.append(frame.header, payload_);
      writing_.push_back(frame);
      write({});
    } else {
      plain_.feed(payload_);
      search(frame.left == 0 && frame.last);
    }
    return frame.left == 0;
  }

  void search(bool at_end) {
    if (at_end) plain_.finish();
    auto result = plain_.take();
    if (const auto* bytes = std::get_if<std::string_view>(&result)) return write(*bytes);
    failure_ = std::get<Failure>(std::move(result));
  }

  /// Puts payload that may pass back into the frames that it came in.
  void write(std::string_view payload) {
    for (; !writing_.empty(); writing_.pop_front()) {
      Frame& frame = writing_.front();
      const std::string_view bytes = payload.substr(0, frame.left);
      payload.remove_prefix(bytes.size());
      output_ += std::exchange(frame.header, {});
      frame.mask.append(output_, bytes);
      frame.left -= bytes.size();
      if (frame.left > 0) return;
    }
  }

  bool fail(std::string_view cause) {
    failure_ = inspection_.unreadable(cause);
    return false;
  }

  Framing framing_;
  Inspection& inspection_;
  PlainScanner plain_;
  std::string input_;
  std::string payload_;
  std::string output_;
  std::optional<Frame> reading_;
  std::deque<Frame> writing_;
  std::optional<Failure> failure_;
  bool busy_ = false;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<BodyScanner> framed_scanner(Framing framing, Inspection& inspection) {
  return std::make_unique<FramedScanner>(framing, inspection);
}

}  // namespace devbox::proxy::credentials
