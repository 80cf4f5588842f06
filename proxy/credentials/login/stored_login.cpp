#include "proxy/credentials/login/stored_login.hpp"

#include <fmt/core.h>

#include "proxy/credentials/login/documents.hpp"

namespace devbox::proxy::credentials {

StoredLogin::StoredLogin(config::Login settings, LoginStore& store, const StandIns& stand_ins,
                         Watchlist& watchlist)
    : settings_(std::move(settings)),
      store_(&store),
      stand_ins_(stand_ins),
      watchlist_(watchlist),
      name_(fmt::format("the {} login", settings_.name)),
      mark_(stand_ins.mark(settings_.name)) {}

const Tokens& StoredLogin::tokens() {
  if (Tokens stored = store_->tokens(); stored != tokens_) use(std::move(stored));
  return tokens_;
}

void StoredLogin::use(Tokens tokens) {
  tokens_ = std::move(tokens);
  known_ |= !tokens_.access.empty();
  const Tokens stand_ins = stand_ins_for(tokens_);
  for (const auto token : {&Tokens::access, &Tokens::refresh, &Tokens::id}) {
    watchlist_.add(name_, tokens_.*token, stand_ins.*token);
  }
}

Tokens StoredLogin::stand_ins_for(const Tokens& tokens) const {
  Tokens stand_ins = tokens;
  for (std::string* token : {&stand_ins.access, &stand_ins.refresh, &stand_ins.id}) {
    if (!token->empty()) *token = stand_ins_.for_token(settings_.name, *token);
  }
  return stand_ins;
}

std::string StoredLogin::withdraw_from(const std::string& file) const {
  const bool ours = string_at(file, settings_.access).find(mark_) != std::string::npos;
  return ours ? file_without(settings_, file) : file;
}

std::string StoredLogin::offer_in(const std::string& file, const std::string& host_file) const {
  if (tokens_.access.empty()) return file;
  return file_with_stand_ins(settings_, file, stand_ins_for(tokens_), host_file);
}

void StoredLogin::save(const Tokens& tokens, bool adopted) {
  use(tokens);
  store_->save(tokens_, adopted);
  if (adopted) replaceable = tokens_.access;
}

}  // namespace devbox::proxy::credentials
