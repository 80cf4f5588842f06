#include "runtime/launch.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "runtime/approvals/approvals.hpp"
#include "runtime/control/calls.hpp"
#include "runtime/files/run_files.hpp"
#include "runtime/image/network.hpp"
#include "runtime/log/file_records.hpp"
#include "runtime/log/maintenance.hpp"
#include "runtime/network.hpp"
#include "runtime/plan/launch_files.hpp"
#include "runtime/proxy/scrub.hpp"
#include "runtime/secrets/credentials.hpp"
#include "runtime/time_limit.hpp"
#include "sandbox/channels/channels.hpp"
#include "sandbox/containers/store.hpp"
#include "sandbox/files/containers.hpp"
#include "sandbox/files/login_callback.hpp"
#include "sandbox/image/cache.hpp"
#include "sandbox/image/root.hpp"
#include "sandbox/session/paste/images.hpp"
#include "sandbox/session/session.hpp"
#include "sys/say.hpp"
#include "sys/signals.hpp"
#include "sys/text.hpp"

namespace devbox::runtime {
namespace {

void say_all(const std::vector<std::string>& lines) {
  for (const auto& line : lines) sys::say(line);
}

/// What is writable as far as the settings say; pasta starts before the files are planned.
std::vector<sys::Path> writable_by_settings(const RunPlan& plan) {
  std::vector<sys::Path> writable = plan.settings.fs.write;
  // One that holds the home is refused with the files, whose message is the one that helps.
  if (!sys::is_within(plan.locations.real_home, plan.locations.project))
    writable.push_back(plan.locations.project);
  writable.push_back(plan.locations.state);
  return writable;
}

std::optional<sandbox::containers::SubordinateIds> ids_for(const RunPlan& plan) {
  if (!plan.settings.has_feature("containers")) return std::nullopt;
  return sandbox::containers::SubordinateIds::find(writable_by_settings(plan));
}

/// For devbox alone, so it comes after the helper's fork.
void prepare_own_process() {
  // A core dump would put keys and credentials into the project.
  sys::checked(::prctl(PR_SET_DUMPABLE, 0), "cannot protect devbox's memory");
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  // A summary that nobody reads must not replace the command's status. Unlike ignoring the signal,
  // a handler does not pass to the programs that devbox starts.
  std::ignore = std::signal(SIGPIPE, [](int) {});
}

/// The parts of one run, in the order of their start. They end in the opposite order. The helper
/// and the back end work beside devbox, so each step is started early and awaited late.
class Launch {
 public:
  Launch(const RunPlan& plan, const LaunchOptions& options)
      : plan_(plan),
        options_(options),
        helper_(plan.network, plan.network.pasta ? find_pasta(writable_by_settings(plan)) : "",
                ids_) {}

  ~Launch() {
    stop_loops();
    if (run_files_) run_files_->stop();
  }

  sandbox::CommandResult run() {
    prepare_own_process();
    provide();
    if (files_.program.empty()) return {127, not_found()};
    files_.user_setup.check();
    for (const auto& [host, pem] : files_.authorities) roots_->add_for(host, pem);
    build_sandbox();
    serve();
    uninterrupted_.emplace(sys::signal_set({SIGHUP, SIGINT, SIGTERM}));
    if (time_limit_) time_limit_->start(options_.timeout);
    sandbox::CommandResult command = sandbox::run_session(
        sandbox_->first_session(),
        {files_.directory, files_.program, plan_.request.command, files_.environment,
         options_.streams, [this](bool suspended) { proxy_->suspend(suspended); },
         images_ ? &*images_ : nullptr},
        notices_);
    if (time_limit_ && time_limit_->stop()) {
      command = {timed_out, "the command was ended after its --timeout"};
    }
    finish(command);
    return command;
  }

  const RunResult& result() const { return result_; }

 private:
  std::string not_found() const {
    const std::string& name = plan_.request.command.front();
    return name + ": command not found" +
           (options_.fork.name == "" ? "; to give the fork that name, write --fork=" + name : "");
  }

  /// Makes what goes into the sandbox's files and variables.
  void provide() {
    if (!plan_.settings.image.empty()) {
      image_ =
          sandbox::image::Cache(plan_.locations.state)
              .get(plan_.settings.image, writable_by_settings(plan_), [this](const auto& fetch) {
                image::run_behind_gateway(plan_.settings.network, plan_.settings.image, fetch);
              });
    }
    RunCertificates certificates;
    if (plan_.network.egress) {
      certificates.authority = &authority_.emplace();
      certificates.roots = &roots_.emplace(plan_.settings.network.upstream.ca_files);
    }
    files_ = plan_launch_files(plan_, certificates, image_ ? &*image_ : nullptr);
  }

  /// The last place where devbox may fork.
  void build_sandbox() {
    config::make_project_state(plan_.locations);
    say_all(sandbox::containers::Store::finish_killed_runs(files_.state, files_.writable));
    if (image_) {
      sandbox::image::mount_root(image_->path, files_.state / "image",
                                 helper_.mount_namespace().get(), files_.mounts);
    }
    // The view's process comes first, so that it has only the settings' secrets to erase.
    run_files_.emplace(
        files_, id_, options_.fork, helper_, [this] { scrub_found_secrets(plan_.settings); },
        [this] { end_sandbox(); });
    credentials_.emplace(plan_.settings, plan_.locations, files_);
    run_files_->prepare_home();
    if (plan_.settings.has_feature("containers"))
      sandbox::bind_store(files_,
                          containers_.emplace(files_.state, id_, ids_, run_files_->bound_paths()));
    sandbox_ = backend_->start(plan_sandbox(plan_, files_), helper_);
    fork_proxy();
    run_files_->start();
    run_files_->explain_failure_of([&] { sandbox_->await_mounts(); });
    run_files_->enter(sandbox_->root());
    sandbox_->confine();
    say_all(run_files_->notices());
    if (options_.quiet) return;
    say_all(plan_.settings.notes);
    say_all(files_.notices);
    say_all(files_.user_setup.notices());
  }

  void fork_proxy() {
    const ProxyContext context{plan_, id_, *credentials_, authority_ ? &*authority_ : nullptr,
                               roots_ ? &*roots_ : nullptr};
    proxy_.emplace(context, [this] { end_sandbox(); });
  }

  /// The end of the first session is the end of the sandbox.
  void end_sandbox() { ::shutdown(sandbox_->first_session(), SHUT_RDWR); }

  /// Starts what serves the command while it runs.
  void serve() {
    const auto enforce = [this](const auto& policy) { network_->reload(policy); };
    control_.emplace(control_loop_.emplace(), plan_.locations, id_);
    approvals_.emplace(*control_loop_, plan_, files_.writable, enforce, *control_);
    if (const auto hint = approvals_->hint(); !hint.empty() && !options_.quiet) sys::say(hint);
    BrokerServices services{
        .decide_unknown = approvals_->decide_unknown(),
        .tracked_files = std::bind_front(&RunFiles::visit_tracked_files, &*run_files_),
        .logins = credentials_->logins(),
        .package_cache = {plan_.locations, plan_.settings.packages.cache_bytes}};
    network_.emplace(network_loop_.emplace(), plan_, helper_, *sandbox_, *proxy_,
                     std::move(services), std::bind_front(&Launch::notify, this));
    run_files_->follow([this](std::vector<workspace::FileEvent> events) {
      proxy_->record_files(file_records(std::move(events), plan_.locations.project));
    });
    run_files_->feed_leak_guard(
        std::bind_front(&ProxyProcess::watch, &*proxy_),
        [this](const std::string& text) { notices_.add("devbox: " + sys::printable(text)); });
    network_->ports().follow_login(sandbox::watch_login_callback(plan_.settings, sandbox_->root()));
    serve_run_calls(*control_, *network_loop_, plan_, files_, *sandbox_, network_->ports(),
                    [this] { run_files_->catch_up(); });
    channels_.emplace(*network_loop_, plan_.settings, files_.writable, sandbox_->root());
    if (files_.editor)
      channels_->open_editor(files_, std::bind_front(&sandbox::Helper::socket, &helper_));
    if (files_.engine_hint) channels_->open_engine_hint();
    if (is_agent())
      images_.emplace(files_, sandbox_->root(), std::bind_front(&Launch::notify, this));
    log_.emplace(plan_, id_);
    if (options_.timeout.count() > 0)
      time_limit_.emplace(*control_loop_, [this] { end_sandbox(); });
    helper_.await_network();
    network_loop_->start();
    control_loop_->start();
  }

  /// Not in a shell, where Ctrl-V and a pasted path are for other programs too.
  bool is_agent() const { return !plan_.settings.agents.empty() && !plan_.request.listed_profiles; }

  void notify(const std::string& text) {
    if (!options_.quiet) notices_.add("devbox: " + sys::printable(text));
  }

  /// In this order, since the control loop makes calls on the other.
  void stop_loops() {
    if (control_loop_) control_loop_->stop();
    if (network_loop_) network_loop_->stop();
  }

  void review_traffic(sandbox::CommandResult& command) {
    const bool is_for_program = options_.fail_on_deny || options_.result;
    if (options_.quiet && !is_for_program) return;
    try {
      const TrafficSummary traffic = log_->summarise(approvals_->policy());
      if (!options_.quiet) say_all(traffic.lines);
      result_.requests = traffic.totals.requests;
      result_.denied = traffic.unexpected_denials;
      result_.bytes_sent = traffic.totals.bytes_sent();
    } catch (const sys::Error& error) {
      // To a person, the command's exit status matters more than its summary.
      sys::say(error.what());
      if (is_for_program) command.status = launch_failure;
    }
    if (options_.fail_on_deny && command.status == 0 && result_.denied > 0) {
      command = {was_denied, "the command succeeded, but --fail-on-deny is set"};
    }
  }

  /// The sandbox is empty. Tells the user what the run leaves behind.
  void finish(sandbox::CommandResult& command) {
    const bool had_containers = sandbox_->end_containers();
    stop_loops();
    control_.reset();
    approvals_->stop();
    network_->ports().drain();
    network_->packets().flush_counts();
    run_files_->end_view();
    for (const std::string& line : notices_.take())
      std::ignore = sys::write_all(STDERR_FILENO, line + '\n');
    network_.reset();
    helper_.kill();
    say_all(backend_->notices());
    if (!proxy_->loss().empty()) command = {launch_failure, proxy_->loss()};
    if (containers_) say_all(containers_->finish(had_containers));
    const RunFiles::Outcome files = run_files_->finish();
    if (!files.loss.empty()) command = {launch_failure, files.loss};
    result_.held = files.held;
    review_traffic(command);
    say_all(log_->finish(command.status, command.failure));
    result_.run = id_;
    result_.log_head = log_->head();
    say_all(credentials_->finish());
    say_all(files.lines);
    if (!options_.quiet) say_all(files.hints);
  }

  /// From the command's start, so that one Ctrl-C too many cannot cut off the saving of a login.
  std::optional<sys::BlockedSignals> uninterrupted_;
  const RunPlan& plan_;
  const LaunchOptions& options_;
  const std::string id_ = config::new_run_id();
  const std::unique_ptr<sandbox::Backend> backend_ = choose_backend(plan_);
  const std::optional<sandbox::containers::SubordinateIds> ids_ = ids_for(plan_);
  std::optional<sandbox::Image> image_;
  sandbox::Helper helper_;
  sandbox::NoticeQueue notices_;
  std::optional<certs::Authority> authority_;
  std::optional<certs::Roots> roots_;
  sandbox::FilePlan files_;
  std::optional<RunCredentials> credentials_;
  std::optional<RunFiles> run_files_;
  std::optional<sandbox::containers::Store> containers_;
  std::unique_ptr<sandbox::Sandbox> sandbox_;
  std::optional<ProxyProcess> proxy_;
  /// What the sandbox can keep busy has a loop of its own, so it cannot delay the user's commands.
  std::optional<sys::EventLoop> network_loop_;
  std::optional<sys::EventLoop> control_loop_;
  std::optional<sandbox::Channels> channels_;
  std::optional<sandbox::PastedImages> images_;
  std::optional<ControlServer> control_;
  std::optional<Approvals> approvals_;
  std::optional<LogMaintenance> log_;
  std::optional<RunNetwork> network_;
  std::optional<TimeLimit> time_limit_;
  RunResult result_;
};

}  // namespace

void fill_standard_streams() {
  for (int fd = 0; fd < 3; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0)
      sys::checked(::open("/dev/null", O_RDWR), "cannot open /dev/null");
  }
}

int launch(const RunPlan& plan, const LaunchOptions& options) {
  fill_standard_streams();
  const sandbox::CommandResult command = [&] {
    Launch run(plan, options);
    sandbox::CommandResult command_result = run.run();
    RunResult result = run.result();
    result.exit = command_result.status;
    if (options.result) options.result->write(result);
    return command_result;
  }();
  return report_exit(command);
}

int report_exit(const sandbox::CommandResult& result) {
  if (!result.failure.empty()) sys::say(result.failure);
  if (result.interrupted) ::raise(SIGINT);
  return result.status;
}

}  // namespace devbox::runtime
