#include "runtime/control/calls.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "runtime/control/messages.hpp"
#include "sandbox/session/output_copier.hpp"

namespace devbox::runtime {

void serve_run_calls(ControlServer& control, sys::EventLoop& network_loop, const RunPlan& plan,
                     const sandbox::FilePlan& files, sandbox::Sandbox& sandbox, netfw::Ports& ports,
                     std::function<void()> catch_up) {
  using namespace to_run;
  sys::ipc::Handlers& handlers = control.handlers();
  handlers.on<GetStatus>([&](GetStatus) {
    return GetStatus::Reply{.pid = ::getpid(),
                            .mode = plan.settings.network.mode,
                            .project = plan.locations.project,
                            .command = sys::Path(plan.request.command.front()).filename(),
                            .published = ports.published()};
  });
  handlers.on<Exec>([&, catch_up = std::move(catch_up)](const Exec& call) {
    // The command must see what the user has just done on the host.
    catch_up();
    sandbox.add_session(call.session);
    return Exec::Reply{plan.locations.project, files.directory, files.environment};
  });
  handlers.on<CopyOutput>(
      [&, copier = std::make_shared<sandbox::OutputCopier>(network_loop)](CopyOutput call) {
        network_loop.call([&] { copier->add(std::move(call.output)); });
      });
  handlers.on<Publish>([&](Publish call) { ports.publish(call.port, call.host_port); });
  handlers.on<Unpublish>([&](Unpublish call) {
    if (!ports.withdraw(call.port))
      throw sys::Error(fmt::format("port {} is not published", call.port), "see: devbox ps");
  });
}

}  // namespace devbox::runtime
