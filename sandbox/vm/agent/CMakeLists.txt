# One small program is the relay on the host and process 1 of the guest. It runs where no sanitizer
# can, so it has copies of its own of what it shares with devbox.
set(shared sys/descriptor sys/error sys/file sys/kernel_setting sys/process sys/resolved_path
           sys/text sys/unix_socket sys/ipc/channel sys/ipc/codec sys/ipc/handlers sandbox/init/run
           sandbox/containers/names sandbox/owners sandbox/vm/link/link sandbox/vm/link/streams)
list(TRANSFORM shared REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")
add_library(vm_agent_shared OBJECT ${shared})
set_target_properties(vm_agent_shared PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(vm_agent_shared PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(vm_agent_shared PUBLIC -Os -fno-sanitize=all -ffunction-sections)
target_link_libraries(vm_agent_shared PUBLIC fmt::fmt-header-only)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(vm_agent ${sources})
target_link_libraries(vm_agent PRIVATE vm_agent_shared)
target_link_options(vm_agent PRIVATE -s -fno-sanitize=all LINKER:--gc-sections)

# Under emulation, unpacking and loading the whole library slows the boot.
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ DEVBOX_HAS_STATIC_LIBSTDCXX)
if(DEVBOX_HAS_STATIC_LIBSTDCXX)
  target_link_options(vm_agent PRIVATE -static-libstdc++ -static-libgcc)
endif()
