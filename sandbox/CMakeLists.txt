pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

# The editor channel uses Beast, which the proxy compiles once and whose settings must agree.
devbox_folder(sandbox devbox_netfw devbox_proxy devbox_workspace PkgConfig::SECCOMP)

# The init starts before it is confined, so it loads nothing from the sandbox's files, which may be
# those of a hostile image. It takes no instrumentation either.
add_executable(sandbox_init init/main.cpp init/run.cpp)
target_include_directories(sandbox_init PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(sandbox_init PRIVATE -Os -fno-exceptions -fno-sanitize=all
                                            -U_GLIBCXX_ASSERTIONS)
target_link_options(sandbox_init PRIVATE -s -static -Wl,--gc-sections -fno-sanitize=all)

add_subdirectory(vm/agent)
get_target_property(sources devbox_sandbox SOURCES)
list(FILTER sources EXCLUDE REGEX "/sandbox/(init/run\\.cpp|vm/agent/[^/]*)$")
set_property(TARGET devbox_sandbox PROPERTY SOURCES ${sources})

add_dependencies(devbox_sandbox sandbox_init vm_agent)
set_source_files_properties(init/image.cpp PROPERTIES
  COMPILE_DEFINITIONS DEVBOX_INIT_FILE="${CMAKE_CURRENT_BINARY_DIR}/sandbox_init"
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/sandbox_init)
set_source_files_properties(vm/agent_image.cpp PROPERTIES
  COMPILE_DEFINITIONS DEVBOX_AGENT_FILE="${CMAKE_CURRENT_BINARY_DIR}/vm/agent/vm_agent"
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/vm/agent/vm_agent)
