cmake_minimum_required(VERSION 3.22)
project(devbox VERSION 0.1.0 LANGUAGES CXX)

option(DEVBOX_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  message(FATAL_ERROR "devbox confines commands with Linux namespaces, and runs nowhere else")
endif()

include(cmake/compiler.cmake)
include(cmake/sanitizers.cmake)
include(cmake/folders.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS url)

foreach(folder sys config audit certs netfw workspace proxy sandbox runtime cli)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(packaging)

option(BUILD_TESTING "Build the tests" OFF)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
