#include "cli/policy_flags.hpp"

namespace devbox::cli {

void declare_policy_flags(Command& command, config::Overrides& overrides) {
  command.option("--network", "MODE", overrides.network, "deny, loopback, allow or all");
  command.flag("--proxy", overrides.proxy, "Reach what the rules allow (--network allow)");
  command.flag("--net", overrides.net, "Reach every public host (--network all)");
  command.option("--allow", "RULE", overrides.allow, "Allow a host, URL or @preset");
  command.option("--deny", "RULE", overrides.deny, "Deny a host, URL or @preset");
  command.option("--host-port", "N", overrides.host_ports,
                 "Reach this port of the host's localhost");
  command.option("--publish", "N", overrides.publish, "Publish this port, or auto, on 127.0.0.1");
  command.flag("--learn", overrides.learn, "Let unknown public hosts through and mark them");
  command.flag("--ask", overrides.ask, "Hold requests to unknown hosts until you answer");
  command.flag("--read-only", overrides.read_only, "Make the project read-only");
  command.flag("--direct", overrides.direct, "Bind the project at native speed, without the view");
  command.option("--reveal", "GLOB[:KEY]", overrides.reveal,
                 "Show a masked file, or one key of it");
  command.option("--ro", "PATH", overrides.read, "Add a path, read-only");
  command.option("--rw", "PATH", overrides.write, "Add a path, writable");
  command.option("--env", "NAME[=VALUE]", overrides.env, "Pass or set a variable");
  command.option("--with", "FEATURE", overrides.with,
                 "Add containers, or a host channel such as ssh-agent");
  command.option("--image", "REF", overrides.image,
                 "Take the system's files from this image or OCI archive");
  command.flag("--ptrace", overrides.ptrace, "Let strace and gdb work");
  command.option("--backend", "NAME", overrides.backend, "bwrap, or vm for a kernel of its own");
  command.option("--policy", "FILE", overrides.policy, "Read FILE in place of every .devbox.json");
  command.option("--profile", "NAME", overrides.profile, "Use this tool's profile, or none");
}

}  // namespace devbox::cli
