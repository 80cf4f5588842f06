devbox_folder(sys fmt::fmt Threads::Threads OpenSSL::Crypto ${CMAKE_DL_LIBS})

# Asio and Beast are compiled once, in events/, and every file that includes them must agree with that.
add_library(asio_settings INTERFACE)
target_link_libraries(asio_settings INTERFACE Boost::headers)
target_compile_definitions(asio_settings INTERFACE
  BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE=8
  BOOST_BEAST_SEPARATE_COMPILATION)
target_link_libraries(devbox_sys PRIVATE asio_settings)

if(DEVBOX_SANITIZE)
  # Every instrumented program links this library, and only an object overrides a runtime's symbols.
  add_library(sanitizer_settings OBJECT ${PROJECT_SOURCE_DIR}/tests/sanitizers.cpp)
  target_link_libraries(devbox_sys INTERFACE $<TARGET_OBJECTS:sanitizer_settings>)
endif()
