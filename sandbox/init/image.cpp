#include "sandbox/init/image.hpp"

// On one line, where ccache sees the directive and knows not to cache this file.
#define DEVBOX_INCLUDE_INIT ".incbin \"" DEVBOX_INIT_FILE "\"\n"
asm(".pushsection .rodata\ndevbox_init_start:\n" DEVBOX_INCLUDE_INIT
    "devbox_init_end:\n.popsection");

extern "C" [[gnu::visibility("hidden")]] const char devbox_init_start[], devbox_init_end[];

namespace devbox::sandbox::init {

std::string_view image() { return {devbox_init_start, devbox_init_end}; }

}  // namespace devbox::sandbox::init
