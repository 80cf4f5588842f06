#include "config/image_reference.hpp"

#include <doctest/doctest.h>

namespace devbox::config {

TEST_CASE("an image's reference gets Docker's defaults") {
  CHECK(full_image_reference("node") == "docker.io/library/node:latest");
  CHECK(full_image_reference("node:22-Slim") == "docker.io/library/node:22-Slim");
  CHECK(full_image_reference("acme/dev") == "docker.io/acme/dev:latest");
  CHECK(full_image_reference("GHCR.io/acme/dev:1") == "ghcr.io/acme/dev:1");
  CHECK(full_image_reference("localhost:5000/dev") == "localhost:5000/dev:latest");
  CHECK(full_image_reference("https://ghcr.io/acme/dev") == "ghcr.io/acme/dev:latest");
  const std::string digest = "@sha256:" + std::string(64, 'a');
  CHECK(full_image_reference("node:22" + digest) == "docker.io/library/node" + digest);
}

TEST_CASE("what is no reference is refused") {
  for (const char* text : {"", "Node", "node:", "-node", "a b", "node@sha256:12", "a//b", "a/../b",
                           "oci://node", "dir:/etc", "node:1:2", "ghcr.io/", "a\nb"}) {
    CAPTURE(text);
    CHECK(!full_image_reference(text));
  }
}

}  // namespace devbox::config
