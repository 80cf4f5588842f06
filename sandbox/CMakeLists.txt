pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

# The editor channel uses Beast, which the proxy compiles once and whose settings must agree.
devbox_folder(sandbox devbox_netfw devbox_proxy devbox_workspace PkgConfig::SECCOMP)

# The init runs where only the C library is sure to be, so it takes no instrumentation either.
add_executable(sandbox_init init/main.cpp)
target_include_directories(sandbox_init PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(sandbox_init PRIVATE -Os -fno-exceptions -fno-sanitize=all
                                            -U_GLIBCXX_ASSERTIONS)
target_link_options(sandbox_init PRIVATE -s -fno-sanitize=all)

add_dependencies(devbox_sandbox sandbox_init)
set_source_files_properties(init/image.cpp PROPERTIES
  COMPILE_DEFINITIONS DEVBOX_INIT_FILE="${CMAKE_CURRENT_BINARY_DIR}/sandbox_init"
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/sandbox_init)
