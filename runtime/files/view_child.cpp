#include "runtime/files/view_child.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "runtime/files/gate_services.hpp"
#include "runtime/files/view_protocol.hpp"
#include "runtime/proxy/scrub.hpp"
#include "sandbox/allow_lists.hpp"
#include "sandbox/landlock.hpp"
#include "sys/wiping.hpp"
#include "workspace/undo/store.hpp"

#ifdef DEVBOX_SANITIZED
#include <sanitizer/common_interface_defs.h>
#endif

namespace devbox::runtime {
namespace {

using namespace to_devbox;
using sys::ipc::Channel;
namespace view = workspace::view;

void confine(const workspace::Gate& gate, const std::vector<sys::Path>& own,
             const sys::Descriptor& root) {
  std::vector<sys::Path> readable = gate.plan().roots();
  // For the names of its callers. Landlock keeps it from their memory, variables and descriptors.
  readable.emplace_back("/proc");
  std::vector<sys::Path> writable = own;
  for (const workspace::Grant& grant : gate.plan().grants) {
    if (grant.writable) writable.push_back(grant.path);
  }
#ifdef DEVBOX_SANITIZED
  ::__sanitizer_get_report_path();
  readable.insert(readable.end(), {"/proc/self/exe", "/usr"});
#endif
  sandbox::keep_only_trees(readable, writable, root);
  sandbox::keep_only_file_calls();
}

/// The view goes on while devbox is suspended, so it waits only briefly, and only once.
view::LockKind ask_lock_kind(Channel& devbox, pid_t thread) {
  using namespace std::chrono_literals;
  static std::future<view::LockKind> answer;
  const auto comes = [](auto time) { return answer.wait_for(time) == std::future_status::ready; };
  if (answer.valid() && !comes(0s)) return view::LockKind::description;
  answer = std::async(std::launch::async,
                      [&devbox, thread] { return devbox.call(FindLockKind{thread}); });
  return comes(2s) ? answer.get() : view::LockKind::description;
}

}  // namespace

void run_view(const workspace::Plan& plan, view::Mounted mounted, ViewSockets sockets,
              std::chrono::nanoseconds launch) {
  sys::wipes_freed_memory = false;
  scrub_environment();
  // The kernel has applied the sandbox's own.
  ::umask(0);
  Channel orders(std::move(sockets.orders), sys::ipc::unlimited);
  // It outlasts a failure, since devbox takes its end as the sign to kill the process.
  static Channel requests(std::move(sockets.requests), sys::ipc::unlimited);
  Channel mounts(std::move(sockets.mounts), sys::ipc::unlimited);
  const std::vector<sys::Path> own{
      plan.state / "held" / plan.profile, workspace::Survey::index_directory(plan),
      workspace::StrayLinks::directory(plan), workspace::undo::store_of(plan.state)};
  for (const sys::Path& directory : own) sys::make_private_directories(directory);
  workspace::Gate gate(
      plan,
      {stand_ins_of(plan.locations),
       [&](const sys::Path& work_tree) { return requests.call(ListTracked{work_tree}); },
       [&](const sys::Path& work_tree, const std::string& id) {
         return requests.call(ReadBlob{work_tree, id});
       },
       [&](const sys::Path& path, const std::string& content) {
         requests.send(SecretFile{path, content});
       }},
      launch);
  const sys::Descriptor root(::fcntl(mounted.root.get(), F_DUPFD_CLOEXEC, 0));
  // Never destroyed: its threads go on using it, and a failure would wait for them without end.
  auto& server = *new view::Server(
      gate, std::move(mounted), orders,
      {[&](const sys::Path& path, ino_t inode) { mounts.call(Bind{path, inode}); },
       [&](pid_t thread) { return ask_lock_kind(requests, thread); },
       {[&](std::vector<view::CallerEvents> rows) { requests.send(FileEvents{std::move(rows)}); },
        [&](std::string_view path, int error) { requests.send(CannotKeep{path, error}); }},
       [&] { requests.send(Surveyed{}); },
       [&] { requests.send(Alive{}); }},
      launch);
  confine(gate, own, root);
  server.run();
}

}  // namespace devbox::runtime
