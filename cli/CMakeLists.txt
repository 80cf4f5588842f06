find_package(CLI11 REQUIRED)

devbox_folder(cli devbox_runtime CLI11::CLI11)
set_source_files_properties(command.cpp PROPERTIES
  COMPILE_DEFINITIONS DEVBOX_VERSION="${PROJECT_VERSION}")

add_executable(devbox main.cpp)
# Nothing refers to a command's file: it registers itself (see command.hpp).
target_link_libraries(devbox PRIVATE -Wl,--whole-archive devbox_cli -Wl,--no-whole-archive)
set_target_properties(devbox PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
