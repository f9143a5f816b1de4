# Builds against an installed libweir: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.21)
project(weir_examples LANGUAGES C)

find_package(weir 0.1 REQUIRED)
set(LIBRARY weir::weir CACHE STRING "weir::weir, which is shared, or weir::static")

foreach(name pipeline router sketches)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE ${LIBRARY})
endforeach()
