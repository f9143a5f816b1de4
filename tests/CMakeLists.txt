# Tests are found by name:
#   unit/LAYER/test_NAME.c   a cmocka program, test_LAYER_NAME, linked with that layer
#   unit/LAYER/*.c           the rest: helpers for the tests and fuzzers of this layer and higher ones
#   fuzz/LAYER/fuzz_NAME.c   a libFuzzer target; other builds replay fuzz/corpus/NAME/ through it
weir_require(cmocka cmocka)
include_directories(.)
add_compile_definitions(WEIR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_custom_target(threads_tests) # The tests with "threads" in their name, which also run under TSan.
add_library(replay STATIC fuzz/replay.c)
add_library(helpers_base INTERFACE)
target_link_libraries(helpers_base INTERFACE weir_base PkgConfig::cmocka)

# The helpers of a layer can use those of every layer that it links.
function(weir_test_helpers layer)
  set(uses weir_${layer} helpers_base)
  get_target_property(linked weir_${layer} INTERFACE_LINK_LIBRARIES)
  list(FILTER linked INCLUDE REGEX "^weir_")
  list(TRANSFORM linked REPLACE "^weir_" "helpers_")
  file(GLOB sources CONFIGURE_DEPENDS unit/${layer}/*.c)
  list(FILTER sources EXCLUDE REGEX "/test_[^/]*$")
  if(sources)
    add_library(helpers_${layer} STATIC ${sources})
    target_link_libraries(helpers_${layer} PUBLIC ${uses} ${linked})
  else()
    add_library(helpers_${layer} INTERFACE)
    target_link_libraries(helpers_${layer} INTERFACE ${uses} ${linked})
  endif()
endfunction()

foreach(layer IN LISTS WEIR_LAYERS)
  if(NOT TARGET helpers_${layer})
    weir_test_helpers(${layer})
  endif()

  file(GLOB tests CONFIGURE_DEPENDS unit/${layer}/test_*.c)
  foreach(source IN LISTS tests)
    string(REGEX REPLACE ".*/test_(.*)\\.c" "test_${layer}_\\1" name ${source})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE helpers_${layer})
    add_test(NAME ${name} COMMAND ${name})
    if(name MATCHES threads)
      add_dependencies(threads_tests ${name})
    endif()
  endforeach()

  file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/${layer}/fuzz_*.c)
  foreach(source IN LISTS fuzzers)
    string(REGEX REPLACE ".*/fuzz_(.*)\\.c" "\\1" name ${source})
    add_executable(fuzz_${name} ${source})
    target_link_libraries(fuzz_${name} PRIVATE helpers_${layer})
    if(WEIR_SANITIZE MATCHES fuzzer)
      target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    else()
      target_link_libraries(fuzz_${name} PRIVATE replay)
      add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus/${name})
    endif()
  endforeach()
endforeach()

target_link_libraries(test_sketch_parity PRIVATE PkgConfig::openssl) # Long frames are given as digests.

# This program's own registry is linked in place of the library's, and so no Kafka node is.
target_sources(test_nodes_without_kafka PRIVATE ${PROJECT_SOURCE_DIR}/src/nodes/registry.c)
target_compile_definitions(test_nodes_without_kafka PRIVATE WEIR_WITHOUT_KAFKA)

add_library(c11_threads OBJECT tsan/c11_threads.c)
if(WEIR_SANITIZE STREQUAL thread)
  target_link_libraries(weir PRIVATE c11_threads)
  set_property(TARGET weir PROPERTY ENABLE_EXPORTS ON)
endif()
