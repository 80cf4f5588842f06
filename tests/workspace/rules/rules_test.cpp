#include "workspace/rules/rules.hpp"

#include <doctest/doctest.h>

#include "sys/text.hpp"

using namespace devbox;
using namespace devbox::workspace;

namespace {

Plan plan_at(const sys::Path& project) {
  Plan plan;
  plan.locations.project = project;
  plan.grants = {{project, true}};
  return plan;
}

Place place_of(const Plan& plan, std::string_view name) {
  return Rules(plan).classify(plan.locations.project / name);
}

void check_secrets(const Plan& plan, Secret wanted, std::string_view names) {
  for (const std::string_view name : sys::split(names, ' ')) {
    CAPTURE(std::string(name));
    CHECK(place_of(plan, name).secret == wanted);
  }
}

void check_guards(const Plan& plan, Guard wanted, std::string_view names) {
  for (const std::string_view name : sys::split(names, ' ')) {
    CAPTURE(std::string(name));
    CHECK(place_of(plan, name).guard == wanted);
  }
}

}  // namespace

TEST_CASE("a secret is known by its name, at any depth and in any case") {
  const Plan plan = plan_at("/p");
  check_secrets(plan, Secret::dotenv,
                ".env a/b/.ENV .env.local prod.env .env_prod .envrc.local .dev.vars #.env# .env~ "
                ".prod.env.swp .env___jb_tmp___ .env.tmp.1.2");
  check_secrets(plan, Secret::strings, "terraform.tfvars a.auto.tfvars.json a.tfvars.bak");
  check_secrets(plan, Secret::settings, ".npmrc .pypirc .envrc .npmrc.orig node_modules/a/.env");
  check_secrets(plan, Secret::opaque, "a.pem A.KEY id_rsa .netrc .a.key.swp .git/git-crypt/keys/a");
  check_secrets(plan, Secret::none,
                "env .env.example .env.local.dist example.tfvars id_rsa.pub keys .env/bin/python "
                "node_modules/a/test.key node_modules/a/.env.js");
}

TEST_CASE("a guarded file is known by its path") {
  const Plan plan = plan_at("/p");
  check_guards(plan, Guard::program,
               ".envrc node_modules/a/.envrc a/.vscode/tasks.json .husky/a/b .git/hooks/pre-commit "
               "a/.GIT/Hooks/a");
  check_guards(plan, Guard::git_config, ".git/config a/.git/config.worktree");
  check_guards(plan, Guard::policy, ".devbox.json");
  check_guards(plan, Guard::none,
               "tasks.json .vscode/a/tasks.json config hooks/a .git/hooks/a.sample "
               ".git/refs/heads/.envrc");
}

TEST_CASE("what lies above the project says nothing of its files") {
  for (const char* project : {"/r/.git/wt/x", "/r/.git/refs/x", "/r/node_modules/x", "/.husky/x"}) {
    Plan plan = plan_at(project);
    plan.grants.push_back({"/r", true});
    check_secrets(plan, Secret::dotenv, ".env");
    CHECK(place_of(plan, "file").is_ordinary());
  }
}

TEST_CASE("globs hide and reveal") {
  Plan plan = plan_at("/p");
  plan.hide = {"*.sql", "private/", "config/prod.*"};
  plan.reveal = {".env.test", "private/open", "app/.env:PORT", "store"};
  plan.stores = {"/p/store"};
  check_secrets(plan, Secret::opaque, "a/b.sql a/private/b/c config/prod.json store/a");
  check_secrets(plan, Secret::none, "a/config/prod.json a/.env.test private/open/a");
  check_secrets(plan, Secret::dotenv, "app/.env");
  CHECK(place_of(plan, "private/a").unlisted);
  const Rules rules(plan);
  CHECK(rules.reveals("/p/app/.env", "PORT"));
  CHECK_FALSE(rules.reveals("/p/app/.env", "ORT"));
  CHECK_FALSE(rules.reveals("/p/.env", "PORT"));
}

TEST_CASE("the innermost grant says what is writable") {
  Plan plan = plan_at("/p");
  plan.grants.insert(plan.grants.end(), {{"/p/a", false}, {"/p/a/b", true}});
  CHECK(place_of(plan, "x").writable);
  CHECK_FALSE(place_of(plan, "a/x").writable);
  CHECK(place_of(plan, "a/b/x").writable);
  CHECK_FALSE(Rules(plan).classify("/q/x").writable);
}

TEST_CASE("a mark makes a git directory of any other, until that is gone") {
  const Plan plan = plan_at("/p");
  Rules rules(plan);
  const auto before = rules.version();
  rules.mark("/p/bare", {.git_directory = true, .writable = true});
  CHECK(rules.version() != before);
  CHECK(rules.classify("/p/bare/hooks/update").guard == Guard::program);
  CHECK(rules.classify("/p/bare2/hooks/update").is_ordinary());
  rules.forget_layout("/p/bare");
  CHECK(rules.classify("/p/bare/hooks/update").is_ordinary());
}
