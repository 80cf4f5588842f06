// An Authorization, a target, then a body. What is signed names the same scope, signed chunks come
// out the same however they are split, and no reply keeps the signature.
#include "proxy/credentials/aws/calls.hpp"
#include "proxy/credentials/aws/chunks.hpp"
#include "proxy/credentials/aws/echoes.hpp"
#include "proxy/credentials/vault/issued_tokens.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {
namespace {

using namespace proxy::credentials;

std::optional<std::string> sign_chunks(const aws::Signer& signer, std::string_view body,
                                       std::size_t step) {
  aws::ChunkSigner chunks(signer);
  std::string output;
  for (std::size_t at = 0;; at += step) {
    const auto result = at < body.size() ? chunks.feed(body.substr(at, step)) : chunks.finish();
    if (result.index() != 0) return std::nullopt;
    output += std::get<0>(result);
    if (at >= body.size()) return output;
  }
}

}  // namespace

void examine(std::string_view input) {
  const auto tokens = issued_tokens(input, {.is_login = input.size() % 2 == 0, .most = 4});
  require(tokens.size() <= 4);
  for (std::size_t at = 1; at < tokens.size(); ++at)
    require(tokens[at - 1].written.end() <= tokens[at].written.begin());
  const auto claim = aws::Claim::parse(take_line(input));
  if (!claim || claim->region.empty()) return;
  proxy::Head head{
      .method = "POST", .target = std::string(take_line(input)), .authority = "a.test"};
  const aws::Key key{{"ID", "secret", "token"}, {}};
  aws::presigning_key_id(head.target);
  aws::check_call(*config::Host::parse("a.test"), head, input, *claim, key);

  const aws::Signer signer(head, *claim, key, "UNSIGNED-PAYLOAD", {});
  const auto made = aws::Claim::parse(head.fields.find("Authorization").value_or(""));
  require(made && made->key_id == "ID" && made->region == claim->region &&
          made->service == claim->service);
  const auto whole = sign_chunks(signer, input, input.size() + 1);
  require(whole == sign_chunks(signer, input, 1) && (!whole || whole->size() == input.size()));

  std::string reply = std::string(input) + signer.signature();
  aws::remove_echoes(reply, signer.signature());
  require(reply.find(signer.signature()) == std::string::npos);
}

}  // namespace devbox::fuzz
