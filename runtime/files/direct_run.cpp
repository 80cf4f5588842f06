#include "runtime/files/direct_run.hpp"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "runtime/files/gate_services.hpp"
#include "sys/forked_child.hpp"
#include "sys/ipc/handlers.hpp"
#include "workspace/direct/mounts.hpp"
#include "workspace/direct/sweep.hpp"

namespace devbox::runtime {
namespace {

namespace direct = workspace::direct;
using workspace::Summary;

struct SecretFile {
  sys::Path path;
  std::string content;
};

/// Runs `work` in a child that has joined the owner of `mount_namespace`, with services that hand
/// the secrets which it meets to `feed`, if any.
Summary in_child(const sandbox::FilePlan& files, int mount_namespace, LeakGuardFeed* feed,
                 const std::function<Summary(const workspace::Services&)>& work) {
  auto ends = sys::make_socket_pair();
  sys::ForkedChild child(
      {"devbox-direct", "the guard of the project", {ends.second.get(), mount_namespace}}, [&] {
        sys::checked(::setns(::ioctl(mount_namespace, NS_GET_USERNS), CLONE_NEWUSER),
                     "cannot enter the run's user namespace");
        sys::ipc::Channel devbox(std::move(ends.second), sys::ipc::unlimited);
        workspace::Services services = workspace::local_services(
            files.workspace, files.writable, stand_ins_of(files.workspace.locations));
        services.on_secret = [&](const sys::Path& path, const std::string& content) {
          if (feed != nullptr) devbox.send(SecretFile{path, content});
        };
        devbox.send(work(services));
      });
  ends.second.reset();
  sys::ipc::Channel channel(std::move(ends.first), sys::ipc::unlimited);
  Summary summary;
  sys::ipc::Handlers()
      .on<SecretFile>([&](SecretFile file) { feed->add(file.path, std::move(file.content)); })
      .on<Summary>([&](Summary sent) { summary = std::move(sent); })
      .serve(channel);
  child.join();
  return summary;
}

Summary sweep(const sandbox::FilePlan& files, int mount_namespace, const direct::LedgerFile& file) {
  const std::string bytes = workspace::read_own_file(file.path);
  const auto ledger = direct::Ledger::decode(bytes);
  // One of a later version is left to that.
  if (!ledger && !bytes.empty()) return {};
  Summary summary;
  if (ledger) {
    summary = in_child(files, mount_namespace, nullptr, [&](const workspace::Services& services) {
      workspace::Plan plan = files.workspace;
      plan.run = file.path.stem();
      return direct::sweep(std::move(plan), services, *ledger);
    });
  }
  file.remove();
  return summary;
}

}  // namespace

DirectRun::DirectRun(const sandbox::FilePlan& files, int mount_namespace, LeakGuardFeed& feed)
    : files_(files),
      mount_namespace_(mount_namespace),
      ledger_(direct::LedgerFile::create(files.state, files.workspace.run)) {
  masks_ = in_child(files, mount_namespace, &feed, [&](const workspace::Services& services) {
    const auto launch = workspace::time_now();
    workspace::Gate gate(files.workspace, services, launch);
    return direct::guard_grants(gate, launch, ledger_.path, mount_namespace);
  });
  feed.complete();
}

DirectRun::~DirectRun() {
  // A later sweep would only take the user's own edits for the sandbox's.
  if (!begun_) ledger_.remove();
}

Summary DirectRun::finish() { return sweep(files_, mount_namespace_, ledger_); }

std::vector<std::string> finish_killed_runs(const sandbox::FilePlan& files, int mount_namespace) {
  std::vector<std::string> lines;
  for (const direct::LedgerFile& file : direct::LedgerFile::abandoned(files.state)) {
    for (const std::string& line :
         sweep(files, mount_namespace, file).lines(files.workspace.locations))
      lines.push_back("after a run that was cut short, " + line);
  }
  return lines;
}

}  // namespace devbox::runtime
