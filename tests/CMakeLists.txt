find_package(doctest REQUIRED)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest)
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

foreach(folder sys config audit certs netfw workspace proxy sandbox runtime cli)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test PRIVATE test_main devbox_${folder})
    # Optimising assertions takes longer than running them.
    target_compile_options(${folder}_test PRIVATE -O0 -U_FORTIFY_SOURCE)
    add_test(NAME ${folder} COMMAND ${folder}_test)
    # A forked child's report does not show in the exit status.
    set_tests_properties(${folder} PROPERTIES LABELS unit TIMEOUT 600
      FAIL_REGULAR_EXPRESSION "failed \\| +[1-9][0-9]* skipped;Sanitizer:;: runtime error: ")
  endif()
endforeach()

target_sources(sandbox_test PRIVATE ${PROJECT_SOURCE_DIR}/sandbox/vm/agent/relay_session.cpp)

add_subdirectory(fuzz)

add_executable(bench-load bench/load/connection.cpp bench/load/main.cpp)
target_link_libraries(bench-load PRIVATE devbox_sys OpenSSL::SSL)
set_target_properties(bench-load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set(e2e_files ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
set(e2e_workers auto)
if(DEVBOX_SANITIZE)
  set(e2e_workers 2)  # Each may take gigabytes.
endif()
if(DEVBOX_SANITIZE STREQUAL thread)
  # These put threads to work side by side.
  set(e2e_files proxy_*.py load.py review.py questions.py live_rules.py ports.py packets.py logins.py
                channels.py masks*.py planting.py view*.py fork_guards.py file_records.py
                programs.py)
  list(TRANSFORM e2e_files PREPEND e2e/test_)
  file(GLOB e2e_files CONFIGURE_DEPENDS ${e2e_files})
endif()

# The distribution's Python, since that is where its packages put pytest.
add_test(NAME e2e
  COMMAND /usr/bin/python3 -m pytest --quiet --numprocesses=${e2e_workers} --durations=10
          ${e2e_files})
set_tests_properties(e2e PROPERTIES
  LABELS e2e TIMEOUT 2700 ENVIRONMENT DEVBOX_BINARY=$<TARGET_FILE:devbox>)
