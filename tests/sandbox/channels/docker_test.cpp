#include "sandbox/channels/docker.hpp"

#include <doctest/doctest.h>

namespace devbox::sandbox {
namespace {

TEST_CASE("the Docker API is open for listing, logs and inspection alone") {
  for (const char* target : {"/_ping", "/v1.43/version", "/containers/json?all=1", "/images/json",
                             "/v1.43/containers/web/logs?follow=1"}) {
    CHECK(classify_docker_call("GET", target) == DockerCall::listing);
    CHECK(classify_docker_call("POST", target) == DockerCall::refused);
  }
  for (const char* target : {"/containers/web/json", "/containers/json/json",
                             "/v1.43/images/example.com/a/b:1/json?x=/logs"}) {
    CHECK(classify_docker_call("GET", target) == DockerCall::inspection);
  }
  for (const char* target :
       {"", "/", "/v1.43", "/v1.43/", "/info", "/secrets", "/images/a/get", "/images/a/history",
        "/containers/web/archive?path=/json", "/containers/web/json/", "/containers/../logs",
        "/containers/a%2fjson%3f/logs", "/containers//logs", "/_ping?\nX", "http://h/_ping"}) {
    CHECK(classify_docker_call("GET", target) == DockerCall::refused);
  }
}

}  // namespace
}  // namespace devbox::sandbox
