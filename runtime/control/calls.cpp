#include "runtime/control/calls.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "runtime/control/messages.hpp"

namespace devbox::runtime {

void serve_run_calls(ControlServer& control, const RunPlan& plan, const sandbox::FilePlan& files,
                     sandbox::Sandbox& sandbox, netfw::Ports& ports) {
  using namespace to_run;
  sys::ipc::Handlers& handlers = control.handlers();
  handlers.on<GetStatus>([&](GetStatus) {
    return GetStatus::Reply{.pid = ::getpid(),
                            .mode = plan.settings.network.mode,
                            .project = plan.locations.project,
                            .command = sys::Path(plan.request.command.front()).filename(),
                            .published = ports.published()};
  });
  handlers.on<Exec>([&](const Exec& call) {
    sandbox.add_session(call.session);
    return Exec::Reply{plan.locations.project, files.directory, files.environment};
  });
  handlers.on<Publish>([&](Publish call) { ports.publish(call.port, call.host_port); });
  handlers.on<Unpublish>([&](Unpublish call) {
    if (!ports.withdraw(call.port))
      throw sys::Error(fmt::format("port {} is not published", call.port), "see: devbox ps");
  });
}

}  // namespace devbox::runtime
