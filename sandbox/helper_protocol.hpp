#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sandbox/containers/start.hpp"
#include "sandbox/step.hpp"

/// What devbox asks of the helper. helper.hpp says what each call does.
namespace devbox::sandbox::helper_calls {

struct Result {
  struct Failure {
    Step step;
    std::string cause;
  };

  std::optional<Failure> failure;
  sys::Descriptor descriptor;
};

struct StartBwrap {
  using Reply = Result;
  sys::Path program;
  std::vector<std::string> arguments;
  std::vector<sys::Descriptor> descriptors;
};

struct StartEngine {
  using Reply = Result;
  containers::EngineStart start;
};

struct AwaitNetwork {
  using Reply = Result;
};

struct LoadRuleset {
  using Reply = Result;
  std::string script;
};

struct OpenSocket {
  using Reply = Result;
  int domain;
  int type;
  int protocol;
};

struct OpenGuestDevice {
  using Reply = Result;
};

struct OpenMountNamespace {
  using Reply = Result;
};

}  // namespace devbox::sandbox::helper_calls
