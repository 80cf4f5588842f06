#pragma once

#include <string>
#include <vector>

#include "config/json.hpp"

namespace devbox::config {

/// The flags that `run` and `policy` share, as typed. They are the last layer.
struct Overrides {
  std::string network;
  bool proxy = false;
  bool net = false;
  bool learn = false;
  bool ask = false;
  std::vector<std::string> allow;
  std::vector<std::string> deny;
  std::vector<std::string> host_ports;
  std::vector<std::string> publish;
  bool read_only = false;
  bool direct = false;
  std::vector<std::string> reveal;
  std::vector<std::string> read;
  std::vector<std::string> write;
  std::vector<std::string> env;
  std::vector<std::string> with;
  std::string image;
  bool ptrace = false;
  std::string backend;
  std::string profile;
  std::string policy;  ///< A file that stands in place of the project's files.
};

/// Each flag as a layer in the files' schema, named after it. Throws if flags contradict.
std::vector<Document> flag_documents(const Overrides& flags);

}  // namespace devbox::config
