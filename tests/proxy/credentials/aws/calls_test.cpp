#include "proxy/credentials/aws/calls.hpp"

#include <doctest/doctest.h>

using namespace devbox;
using namespace devbox::proxy::credentials::aws;

namespace {

bool is_signed(const char* service, const char* target, std::string_view body = {},
               const char* host = "store.test") {
  const proxy::Head head{.method = "POST", .target = target, .has_body = !body.empty()};
  return !check_call(*config::Host::parse(host), head, body, {"ID", "r", service, {}},
                     {{}, {"lambda"}});
}

}  // namespace

TEST_CASE("only calls that cannot yield a credential are signed") {
  CHECK(is_signed("sts", "/", "Action=GetCallerIdentity&Version=1"));
  CHECK(is_signed("iam", "/?Action=ListRoles"));
  CHECK(is_signed("sqs", "/", "Action=SendMessage"));
  CHECK(is_signed("lambda", "/functions"));
  CHECK(!is_signed("sts", "/", "Action=GetCallerIdentity&action=AssumeRole"));
  CHECK(!is_signed("sts", "/", R"({"Action": "AssumeRole"})"));
  CHECK(!is_signed("STS", "/", "Action=GetCallerIdentity"));
  CHECK(!is_signed("sqs", "/", "Action=%41ssumeRole"));
  CHECK(!is_signed("ecr", "/"));
}

TEST_CASE("the paths at which S3's servers hand out keys are not signed in any spelling") {
  CHECK(!is_signed("s3", "/x/../minio//%61dmin/v3/add-user"));
  CHECK(!is_signed("s3", "/admin/user?uid=me"));
  CHECK(!is_signed("s3", "/%c0%afadmin/user"));
  CHECK(is_signed("s3", "/admin/user/logo.png", {}, "b.s3.amazonaws.com"));
  CHECK(!is_signed("s3", "/v20180820/accessgrantsinstance/dataaccess", {}, "s3.amazonaws.com"));
}
