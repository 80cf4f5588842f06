#include "proxy/credentials/masked_values.hpp"

#include <doctest/doctest.h>

using namespace devbox::proxy::credentials;

namespace {

std::string values_in(std::string_view content) {
  std::string list;
  for (const MaskedValue& found : secret_values_in(content)) {
    list += (list.empty() ? "" : "|") + found.value;
  }
  return list;
}

}  // namespace

TEST_CASE("ordinary settings are no secrets") {
  for (const char* line : {"DEBUG=true",
                           "PORT=5432",
                           "HOST=localhost",
                           "NODE_ENV=development",
                           "SECRET=",
                           "DB_HOST=db.internal.example.com",
                           "API_URL=https://api.example.com/v1/accounts",
                           "AWS_REGION=ap-southeast-1",
                           "DB_PASSWORD=postgres",
                           "PASSWORD=changeme123",
                           "API_KEY=your-api-key-here",
                           "KEY_FILE=certs/server.key",
                           "MAX_TOKENS=10000000",
                           "MODEL=claude-sonnet-4-5-20250929",
                           "MAIL=someone@example.com",
                           "AUTH_DOMAIN=id.example.com",
                           "CLASS=AbstractSingletonProxyFactoryBean",
                           "URL=postgres://postgres:postgres@localhost/app",
                           "NEXT_PUBLIC_KEY=pk_a8Fj3kD9sL2mQ7xZ4vB1",
                           "TOKEN=xxxxxxxxxxxxxxxx",
                           "# a comment on it",
                           "CACHE_KEY=development",
                           "CACHE_KEY=user-profile-cache",
                           "SORT_KEY=createdAt",
                           "partitionKey=customer_id",
                           "WAKE_PHRASE=hello there computer",
                           "TOKEN=${TOKEN:-$OTHER_TOKEN}",
                           "TOKEN=${TOKEN:?set-this-first}",
                           "AUTH_ENABLED=false",
                           "AUTH_SERVER=auth0.example.com",
                           "AUTH_SCOPE=openid profile email",
                           "KEYCLOAK_ADMIN=administrator",
                           "TOKENIZER=bert-base-uncased",
                           "PRIVATE_IP=192.168.100.200",
                           "SECRETS_MANAGER_REGION=us-east-1",
                           "SECRET_STORE=aws-secrets-manager",
                           "TOKEN_LIFETIME=15 minutes",
                           "SESSION_COOKIE=laravel_session",
                           "ACCOUNT_ID=9f86d081884c7d659a2feaa0c55ad015",
                           "AUTH0_CLIENT_ID=a8Fj3kD9sL2mQ7xZ4vB1",
                           "priceIds=a8Fj3kD9sL2mQ7xZ4vB1,b8Fj3kD9sL2mQ7xZ4vB2",
                           "GIT_SHA=9f86d081884c7d659a2feaa0c55ad015",
                           "DB_HOST=db.c9a4k2i7q3x1z5b8.example.com",
                           "DB_USER=acme_shop\nDB_PASSWORD=acme_shop",
                           "URL=postgres://acme_shop:acme_shop@db/app",
                           "TOKEN=${OTHER_TOKEN}",
                           "KEY=\"\"",
                           "=",
                           "\""}) {
    CAPTURE(line);
    CHECK(values_in(line).empty());
  }
}

TEST_CASE("secrets are found as people write them") {
  const std::pair<const char*, const char*> cases[] = {
      {"API_KEY=hunter2hunter2", "hunter2hunter2"},
      {"\xef\xbb\xbf"
       "export API_KEY = 'hunter2 hunter2' # note\r\n",
       "hunter2 hunter2"},
      {"password=\"hunter\\\"2hunter\"", "hunter\"2hunter"},
      {"SECRET=hunter2#hunter2 # note", "hunter2#hunter2"},
      {"# OLD_TOKEN=hunter2hunter2", "hunter2hunter2"},
      {"STRIPE=a8Fj3kD9sL2mQ7xZ4vB1", "a8Fj3kD9sL2mQ7xZ4vB1"},
      {"SESSION=9f86d081884c7d659a2feaa0c55ad015", "9f86d081884c7d659a2feaa0c55ad015"},
      {"DATABASE_URL=postgres://app:p%40ss-w0rd@db.example.com:5432/app", "p@ss-w0rd"},
      {"HOOK=https://hooks.example.com/services/a8Fj3kD9sL2mQ7xZ4vB1", "a8Fj3kD9sL2mQ7xZ4vB1"},
      {"https://someone:hunter2hunter2@example.com", "hunter2hunter2"},
      {"machine example.com login someone password hunter2hunter2", "hunter2hunter2"},
      {"{\n  \"client_secret\": \"hunter2hunter2\",\n  \"name\": \"application\"\n}",
       "hunter2hunter2"},
      {"{\"name\":\"application\",\"client_secret\":\"hunter2hunter2\"}", "hunter2hunter2"},
      {"PGPASSWORD_PROD=correct-horse-battery", "correct-horse-battery"},
      {"API_KEY=${API_KEY:-hunter2hunter2}", "hunter2hunter2"},
      {"A=1\rAPI_KEY=hunter2hunter2\rB=2\r", "hunter2hunter2"},
      {"DB_PW=Summer2024!", "Summer2024!"},
      {"MNEMONIC=\"able about above absent\"", "able about above absent"},
      {"SEED_PHRASE=able about above absent", "able about above absent"},
      {"COSMOS_PRIMARY_KEY=a8Fj3kD9sL2mQ7xZ4vB1", "a8Fj3kD9sL2mQ7xZ4vB1"},
      {"PASSWORD_DB=hunter2hunter2", "hunter2hunter2"},
      {"SECRET_KEY_BASE=correct-horse-battery", "correct-horse-battery"},
      {"API_KEY_MAPS=123e4567-e89b-12d3-a456", "123e4567-e89b-12d3-a456"},
      {"ACCESS_KEY_ID=a8Fj3kD9sL2mQ7xZ4vB1", "a8Fj3kD9sL2mQ7xZ4vB1"},
      {"HEADER=Bearer a8Fj3kD9sL2mQ7xZ4vB1", "a8Fj3kD9sL2mQ7xZ4vB1"},
      {"API_KEYS=a8Fj3kD9sL2mQ7xZ4vB1,b8Fj3kD9sL2mQ7xZ4vB2==",
       "a8Fj3kD9sL2mQ7xZ4vB1|b8Fj3kD9sL2mQ7xZ4vB2=="},
      {"DB=Server=db.example.com;User Id=app;Password=hunter2 hunter2;", "hunter2 hunter2"},
      {"db:\n  password: hunter2hunter2\n", "hunter2hunter2"},
      {"a8Fj3kD9sL2mQ7xZ4vB1\n", "a8Fj3kD9sL2mQ7xZ4vB1"},
      {"plain-words-only-secret\n", "plain-words-only-secret"}};
  for (const auto& example : cases) {
    CAPTURE(example.first);
    CHECK(values_in(example.first) == example.second);
  }
}

TEST_CASE("a private key counts line by line, and a certificate beside it does not") {
  const std::string line = "MHcCAQEEIa8Fj3kD9sL2mQ7xZ4vB1a8Fj3kD9sL2mQ7xZ4vB1";
  const std::string key =
      "-----BEGIN EC PRIVATE KEY-----\n" + line + "\n-----END EC PRIVATE KEY-----\n";
  CHECK(values_in("-----BEGIN CERTIFICATE-----\nMIIBa8Fj3kD9sL2mQ7xZ4vB1a8Fj3\n-----END "
                  "CERTIFICATE-----\n" +
                  key) == line);
  CHECK(values_in("KEY=\"" + key + "\"\nPORT=80") == line);
  CHECK(values_in("KEY=\"-----BEGIN PRIVATE KEY-----\\n" + line +
                  "\\n-----END PRIVATE KEY-----\"") == line);
}
