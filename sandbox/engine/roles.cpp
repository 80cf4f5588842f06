#include "sandbox/engine/roles.hpp"

#include <unistd.h>

#include "sandbox/containers/paths.hpp"
#include "sys/say.hpp"

namespace devbox::sandbox::engine {

void take_role(std::string_view name, const std::vector<std::string>& arguments) try {
  if (name == containers::engine_program) supervise();
  if (name == containers::runtime_program) wrap_runtime(arguments);
} catch (const std::exception& error) {
  sys::say(error.what());
  ::_exit(1);
}

}  // namespace devbox::sandbox::engine
