#include "sandbox/vm/agent_image.hpp"

// On one line, where ccache sees the directive and knows not to cache this file.
#define DEVBOX_INCLUDE_AGENT ".incbin \"" DEVBOX_AGENT_FILE "\"\n"
asm(".pushsection .rodata\ndevbox_agent_start:\n" DEVBOX_INCLUDE_AGENT
    "devbox_agent_end:\n.popsection");

extern "C" [[gnu::visibility("hidden")]] const char devbox_agent_start[], devbox_agent_end[];

namespace devbox::sandbox::vm {

std::string_view agent_image() { return {devbox_agent_start, devbox_agent_end}; }

}  // namespace devbox::sandbox::vm
