# Language level, warnings and hardening, for every target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Designated initializers leave members to their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 reports overlapping copies inside correct std::string code (GCC bug 105329).
  add_compile_options(-Wno-restrict)
endif()
if(DEVBOX_WERROR)
  add_compile_options(-Werror)
endif()

# Since fmt 12.2, <fmt/core.h> declares fmt::format only with this.
add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)

add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_compile_options(-fPIE -fstack-protector-strong -fstack-clash-protection)
add_link_options(-pie LINKER:-z,relro,-z,now,--as-needed)
