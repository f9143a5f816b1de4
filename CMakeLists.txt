cmake_minimum_required(VERSION 3.21)
project(weir VERSION 0.1.0 DESCRIPTION "OpenTelemetry pipeline engine" LANGUAGES C)

option(WEIR_TESTS "Build the tests and fuzzers" OFF)
option(WEIR_KAFKA "Build the Kafka nodes, if librdkafka is found" ON)
option(WEIR_WERROR "Treat warnings as errors" OFF)
set(WEIR_SANITIZE "" CACHE STRING "A value for -fsanitize=")

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

# One library per folder of src/, lowest layer first. Each names only what it may use.
set(WEIR_LAYERS "")
function(weir_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.c)
  if(NOT rdkafka_FOUND)
    list(FILTER sources EXCLUDE REGEX "/src/nodes/[a-z]+/kafka/[a-z_]+.c$")
  endif()
  add_library(weir_${name} STATIC ${sources})
  target_link_libraries(weir_${name} PUBLIC ${ARGN})
  set(WEIR_LAYERS ${WEIR_LAYERS} ${name} PARENT_SCOPE)
endfunction()

weir_layer(base PkgConfig::xxhash PkgConfig::zstd PkgConfig::lz4 PkgConfig::deflate PkgConfig::zlib
  Threads::Threads m)
weir_layer(arrow weir_base)
weir_layer(net weir_base PkgConfig::uv PkgConfig::nghttp2 PkgConfig::openssl llhttp)
weir_layer(store weir_base)
weir_layer(pdata weir_arrow PkgConfig::cbor)
weir_layer(opl weir_pdata PkgConfig::pcre2 PkgConfig::utf8proc PkgConfig::openssl)
weir_layer(sketch weir_base)
weir_layer(formats weir_pdata)
weir_layer(config weir_net weir_pdata PkgConfig::yaml)
weir_layer(engine weir_config weir_pdata weir_store PkgConfig::uv PkgConfig::openssl)
weir_layer(nodes weir_engine weir_net weir_opl weir_sketch weir_formats PkgConfig::crypt)
if(rdkafka_FOUND)
  target_include_directories(weir_nodes SYSTEM PRIVATE ${rdkafka_INCLUDE_DIRS})
  target_link_libraries(weir_nodes PUBLIC ${CMAKE_DL_LIBS})
else()
  set_property(SOURCE src/nodes/registry.c PROPERTY COMPILE_DEFINITIONS WEIR_WITHOUT_KAFKA)
endif()
weir_layer(admin weir_nodes)
include(cmake/page.cmake)
weir_layer(api weir_nodes)
foreach(layer arrow pdata sketch) # Their loops gain from it; elsewhere it only adds resident code.
  target_compile_options(weir_${layer} PRIVATE $<$<CONFIG:Release>:-O3>)
endforeach()
target_compile_definitions(weir_api PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
set_property(SOURCE src/nodes/exporters/splunk_hec/heartbeat.c PROPERTY COMPILE_DEFINITIONS
  WEIR_VERSION="${PROJECT_VERSION}")

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(weir ${cli_sources})
target_link_libraries(weir PRIVATE weir_admin weir_nodes)
target_compile_definitions(weir PRIVATE WEIR_VERSION="${PROJECT_VERSION}")

if(NOT WEIR_SANITIZE)
  include(cmake/install.cmake)
endif()

add_executable(relay EXCLUDE_FROM_ALL bench/relay.c) # The benchmark's floor.
target_link_libraries(relay PRIVATE Threads::Threads)
add_executable(inserts EXCLUDE_FROM_ALL bench/inserts/weir.c)
target_link_libraries(inserts PRIVATE weir_sketch)

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
