#include <fmt/core.h>

#include "cli/doctor/check.hpp"
#include "sandbox/containers/programs.hpp"
#include "sandbox/containers/subordinate_ids.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"

namespace devbox::cli {
namespace {

using enum Check::Status;
using sandbox::containers::SubordinateIds;

Check check_engine(std::span<const sys::Path> writable) try {
  const auto programs = sandbox::containers::find_programs(
      [&](const std::string& name) { return sys::find_host_program(name, writable).value_or(""); });
  return {"containers", ok,
          "podman " + sandbox::containers::checked_version(programs.at("podman"))};
} catch (const sys::Error& error) {
  return {"containers", warning, error.what(), error.remedy()};
}

Check check_ids(std::span<const sys::Path> writable) try {
  const auto ids = SubordinateIds::find(writable);
  if (!ids) {
    return {"subordinate ids", warning, "none, so containers have no user but root",
            SubordinateIds::remedy};
  }
  ids->make_namespace();
  return {"subordinate ids", ok, fmt::format("{} users for containers", ids->users())};
} catch (const sys::Error& error) {
  return {"subordinate ids", warning, error.what(), error.remedy()};
}

}  // namespace

std::vector<Check> check_containers() {
  const std::vector<sys::Path> writable = own_project();
  std::vector<Check> rows{check_engine(writable)};
  if (rows[0].status == ok) rows.push_back(check_ids(writable));
  return rows;
}

}  // namespace devbox::cli
