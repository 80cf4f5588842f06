#include "sandbox/step.hpp"

#include <doctest/doctest.h>

namespace devbox::sandbox {
namespace {

TEST_CASE("the install command follows the distribution's family") {
  CHECK(install_command("ID=linuxmint\nID_LIKE=\"ubuntu debian\"\n", "passt") ==
        "sudo apt install passt");
  CHECK(install_command("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"", "passt") ==
        "sudo dnf install passt");
  CHECK(install_command("ID=nixos\nHOME_URL=arch", "passt") == "install the package passt");
}

}  // namespace
}  // namespace devbox::sandbox
