#pragma once

#include <string>
#include <string_view>

namespace devbox::sandbox {

enum class DockerCall {
  refused,
  listing,     ///< A list, a log or the version, passed on as it comes.
  inspection,  ///< Passed on without `Env`.
};

DockerCall classify_docker_call(std::string_view method, std::string_view target);

/// Serves one request of the Docker API, read-only. The daemon gets a request that devbox writes,
/// with none of the client's fields and no body.
void filter_docker(int client, int daemon);

/// Answers one request with an error that `docker` prints.
void refuse_docker(int client, const std::string& message);

}  // namespace devbox::sandbox
