devbox_folder(sys fmt::fmt Threads::Threads OpenSSL::Crypto ${CMAKE_DL_LIBS})
if(DEVBOX_SANITIZE)
  # Every instrumented program links this library, and only an object overrides a runtime's symbols.
  add_library(sanitizer_settings OBJECT ${PROJECT_SOURCE_DIR}/tests/sanitizers.cpp)
  target_link_libraries(devbox_sys INTERFACE $<TARGET_OBJECTS:sanitizer_settings>)
endif()
