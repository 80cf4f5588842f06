#include "runtime/control/calls.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "runtime/control/messages.hpp"

namespace devbox::runtime {
namespace {

/// Copies pipes to files until their writers have gone. It belongs to its loop's thread.
class OutputCopier {
 public:
  explicit OutputCopier(sys::EventLoop& loop) : loop_(loop) {}
  OutputCopier(const OutputCopier&) = delete;

  /// The sandbox is empty, and the pipes hold its last output.
  ~OutputCopier() {
    for (Entry& entry : entries_) entry.copy();
  }

  void add(sandbox::OutputFile output) {
    await(entries_.emplace(entries_.end(), loop_, std::move(output)));
  }

 private:
  struct Entry {
    Entry(sys::EventLoop& loop, sandbox::OutputFile given)
        : output(std::move(given)), watch(loop, output.pipe.get()) {}

    /// After a failure the writers find their pipe broken.
    bool copy() try { return output.copy(); } catch (const sys::Error&) {
      return false;
    }

    sandbox::OutputFile output;
    sys::Watch watch;
  };

  void await(std::list<Entry>::iterator entry) {
    entry->watch.on_readable([this, entry] {
      if (entry->copy()) return await(entry);
      entries_.erase(entry);
    });
  }

  sys::EventLoop& loop_;
  std::list<Entry> entries_;
};

}  // namespace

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
      [&, copier = std::make_shared<OutputCopier>(network_loop)](CopyOutput call) {
        network_loop.call([&] { copier->add(std::move(call.output)); });
      });
  handlers.on<Publish>([&](Publish call) { ports.publish(call.port, call.host_port); });
  handlers.on<Unpublish>([&](Unpublish call) {
    if (!ports.withdraw(call.port))
      throw sys::Error(fmt::format("port {} is not published", call.port), "see: devbox ps");
  });
}

}  // namespace devbox::runtime
