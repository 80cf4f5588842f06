pkg_check_modules(idn2 REQUIRED IMPORTED_TARGET libidn2)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
# Only the headers: a prebuilt toml++ reads no TOML 1.1.
find_path(toml_headers toml++/toml.h REQUIRED)

devbox_folder(config devbox_sys PkgConfig::idn2 PkgConfig::yaml)
target_include_directories(devbox_config SYSTEM PRIVATE ${toml_headers})
# toml++ asserts on some bad input, such as "[" and a line break, just before it reports that.
target_compile_options(devbox_config PRIVATE "-DTOML_ASSERT(condition)=static_cast<void>(0)")

# Presets, profiles and features become the initializers that builtin.cpp includes.
file(GLOB data CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} data/*/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${data})
set(initializers "")
foreach(file IN LISTS data)
  cmake_path(GET file PARENT_PATH directory)
  cmake_path(GET directory FILENAME kind)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND initializers "{\"${kind}\", \"${name}\", R\"json(${text})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT builtin_files.inc CONTENT "@initializers@" @ONLY)
target_include_directories(devbox_config PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
