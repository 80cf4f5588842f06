#include "proxy/credentials/aws/chunks.hpp"

#include <fmt/core.h>

#include <utility>

#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials::aws {
namespace {

using Text = std::string_view;
namespace limits = config::limits;

constexpr Text chunk_mark = ";chunk-signature=";
constexpr Text trailer_mark = "x-amz-trailer-signature:";
constexpr Text line_end = "\r\n";
constexpr std::size_t signature_bytes = 64;
constexpr std::size_t longest_line = 16 + chunk_mark.size() + signature_bytes + line_end.size();

Failure malformed() { return bad_request("the body is not in signed chunks, as its head says"); }

}  // namespace

Result<Text> ChunkSigner::feed(Text bytes) {
  input_ += bytes;
  output_.clear();
  Text rest = input_;
  while (!in_trailer_ && rest.size() >= awaited_) {
    const std::size_t end = rest.substr(0, longest_line).find(line_end);
    if (end == Text::npos && rest.size() < longest_line) break;
    const std::size_t mark = rest.substr(0, longest_line).find(chunk_mark);
    const auto size = sys::parse_number(rest.substr(0, mark), 16);
    if (mark == Text::npos || !size || mark + chunk_mark.size() + signature_bytes != end)
      return malformed();
    if (*size > limits::signed_body_bytes) {
      return Failure{413, "body_too_large",
                     fmt::format("a signed chunk is over {} bytes", limits::signed_body_bytes)};
    }
    // The last chunk has no data, and the trailer stands before its line end.
    const std::size_t start = end + line_end.size();
    const Text close = *size == 0 ? "" : line_end;
    awaited_ = start + *size + close.size();
    if (rest.size() < awaited_) break;
    if (!rest.substr(start + *size).starts_with(close)) return malformed();
    output_.append(rest.substr(0, end - signature_bytes))
        .append(signer_.sign_chunk(rest.substr(start, *size)))
        .append(rest.substr(end, awaited_ - end));
    rest.remove_prefix(std::exchange(awaited_, 0));
    in_trailer_ = *size == 0;
  }
  input_.erase(0, input_.size() - rest.size());
  if (in_trailer_ && input_.size() > limits::chunk_line_bytes) return malformed();
  return Text(output_);
}

Result<Text> ChunkSigner::finish() {
  if (!in_trailer_) return malformed();
  const std::size_t mark = input_.find(trailer_mark);
  if (mark == Text::npos) return Text(input_);
  if (input_.size() < mark + trailer_mark.size() + signature_bytes) return malformed();
  std::string fields;
  for (const Text line : sys::split(Text(input_).substr(0, mark), '\n')) {
    if (!sys::trim(line).empty()) fields.append(sys::trim(line)) += '\n';
  }
  input_.replace(mark + trailer_mark.size(), signature_bytes, signer_.sign_trailer(fields));
  return Text(input_);
}

}  // namespace devbox::proxy::credentials::aws
