#include "audit/chain.hpp"

// The EVP interface allocates for each hash, and loads OpenSSL's configuration.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <fmt/format.h>
#include <openssl/sha.h>

#include <charconv>

namespace devbox::audit {
namespace {

constexpr std::string_view opening = R"(,"chain":")";
constexpr std::string_view closing = R"("})";

}  // namespace

Chain::Hash Chain::hash_of(std::string_view text) const {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_CTX context;
  SHA256_Init(&context);
  if (lines_ > 0) SHA256_Update(&context, hash_.data(), hash_.size());
  SHA256_Update(&context, text.data(), text.size());
  SHA256_Final(digest.data(), &context);
  constexpr std::string_view digits = "0123456789abcdef";
  Hash hash;
  for (std::size_t i = 0; i < hash.size() / 2; ++i) {
    hash[2 * i] = digits[digest[i] >> 4];
    hash[2 * i + 1] = digits[digest[i] & 15];
  }
  return hash;
}

std::optional<Chain> Chain::after(std::string_view line) {
  Chain chain;
  const std::size_t tail = 1 + chain.hash_.size() + closing.size();
  if (line.size() < tail || !line.ends_with(closing)) return std::nullopt;
  const std::size_t colon = line.size() - tail;
  const std::size_t number = line.rfind('"', colon) + 1;
  if (line[colon] != ':' || !line.substr(0, number).ends_with(opening)) return std::nullopt;
  const auto read = std::from_chars(&line[number], &line[colon], chain.lines_);
  if (read.ptr != &line[colon] || chain.lines_ == 0) return std::nullopt;
  line.copy(chain.hash_.data(), chain.hash_.size(), colon + 1);
  return chain;
}

void Chain::append(std::string& out, std::string_view object) {
  const std::size_t start = out.size();
  const fmt::format_int number(lines_ + 1);
  out.append(object.substr(0, object.size() - 1)).append(opening);
  out.append(number.data(), number.size()) += ':';
  hash_ = hash_of(std::string_view(out).substr(start));
  ++lines_;
  out.append(hash_.data(), hash_.size()).append(closing) += '\n';
}

bool Chain::leads_to(const Chain& next, std::string_view line) const {
  return hash_of(line.substr(0, line.size() - hash_.size() - closing.size())) == next.hash_;
}

std::string Chain::head() const {
  return fmt::format("{}:{}", lines_, std::string_view(hash_.data(), hash_.size()));
}

}  // namespace devbox::audit
