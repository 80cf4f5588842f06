pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

devbox_folder(sandbox devbox_certs devbox_netfw devbox_workspace PkgConfig::SECCOMP)
target_link_libraries(devbox_sandbox PRIVATE asio_settings)

# The init runs where only the C library is sure to be, so it takes no instrumentation either.
foreach(init sandbox_init sandbox_init_static)
  add_executable(${init} init/main.cpp init/run.cpp)
  target_include_directories(${init} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${init} PRIVATE -Os -fno-exceptions -fno-sanitize=all
                                         -U_GLIBCXX_ASSERTIONS)
  target_link_options(${init} PRIVATE -s -fno-sanitize=all)
endforeach()
target_link_options(sandbox_init_static PRIVATE -static LINKER:--gc-sections)

add_subdirectory(vm/agent)
get_target_property(sources devbox_sandbox SOURCES)
list(FILTER sources EXCLUDE REGEX "/sandbox/(init/run\\.cpp|vm/agent/[^/]*)$")
set_property(TARGET devbox_sandbox PROPERTY SOURCES ${sources})

add_dependencies(devbox_sandbox sandbox_init sandbox_init_static vm_agent)
set_source_files_properties(init/image.cpp PROPERTIES
  COMPILE_DEFINITIONS DEVBOX_INIT_FILE="${CMAKE_CURRENT_BINARY_DIR}/sandbox_init"
  OBJECT_DEPENDS
    "${CMAKE_CURRENT_BINARY_DIR}/sandbox_init;${CMAKE_CURRENT_BINARY_DIR}/sandbox_init_static")
set_source_files_properties(vm/agent_image.cpp PROPERTIES
  COMPILE_DEFINITIONS DEVBOX_AGENT_FILE="${CMAKE_CURRENT_BINARY_DIR}/vm/agent/vm_agent"
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/vm/agent/vm_agent)
