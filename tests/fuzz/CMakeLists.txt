# Each target replays its corpus here. scripts/fuzz builds the same files with libFuzzer.
add_library(fuzz_replay OBJECT replay.cpp target.cpp)
target_include_directories(fuzz_replay PUBLIC ${PROJECT_SOURCE_DIR})

function(fuzz_target name folder)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_replay devbox_${folder})
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
  set_tests_properties(fuzz_${name} PROPERTIES LABELS unit TIMEOUT 600)
endfunction()

fuzz_target(config config)
fuzz_target(dns proxy)
fuzz_target(git_config sandbox)
fuzz_target(git_index sandbox)
fuzz_target(http1 proxy)
fuzz_target(log audit)
fuzz_target(rules config)
fuzz_target(tls_hello proxy)
