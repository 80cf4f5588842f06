#include "sandbox/init/image.hpp"

// On one line, where ccache sees the directive and knows not to cache this file.
#define DEVBOX_INCLUDE_INIT ".incbin \"" DEVBOX_INIT_FILE "\"\n"
#define DEVBOX_INCLUDE_STATIC_INIT ".incbin \"" DEVBOX_INIT_FILE "_static\"\n"
asm(".pushsection .rodata\ndevbox_init_start:\n" DEVBOX_INCLUDE_INIT
    "devbox_init_end:\n" DEVBOX_INCLUDE_STATIC_INIT "devbox_static_init_end:\n.popsection");

extern "C" [[gnu::visibility("hidden")]] const char devbox_init_start[], devbox_init_end[],
    devbox_static_init_end[];

namespace devbox::sandbox::init {

std::string_view image() { return {devbox_init_start, devbox_init_end}; }

std::string_view static_image() { return {devbox_init_end, devbox_static_init_end}; }

}  // namespace devbox::sandbox::init
