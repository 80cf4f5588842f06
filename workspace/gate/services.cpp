#include "workspace/gate/services.hpp"

namespace devbox::workspace {

Services local_services(const Plan& plan, std::vector<sys::Path> writable, MakeStandIn stand_in) {
  return {
      .stand_in = std::move(stand_in),
      .tracked_files =
          [&plan, writable](const sys::Path& work_tree) {
            const auto repository = granted_repository(plan, work_tree);
            return repository ? git::tracked_files(*repository, writable) : std::nullopt;
          },
      .blob = [&plan, writable = std::move(writable)](
                  const sys::Path& work_tree, const std::string& id) -> std::optional<std::string> {
        const auto repository = granted_repository(plan, work_tree);
        if (!repository) return std::nullopt;
        auto blobs = git::read_blobs(*repository, writable, {id});
        return blobs.empty() ? std::nullopt : std::optional(std::move(blobs.begin()->second));
      }};
}

std::optional<git::Repository> granted_repository(const Plan& plan, const sys::Path& work_tree) {
  auto repository = git::find_repository(work_tree);
  const bool granted =
      repository && plan.grant_of(repository->directory) && plan.grant_of(repository->common);
  return granted ? std::move(repository) : std::nullopt;
}

}  // namespace devbox::workspace
