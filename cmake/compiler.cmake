set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1") # Assertions stay on; they are per batch, not per row.
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(src include)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wvla -Wformat=2
  -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
  -ffp-contract=off) # Results must not depend on whether the CPU fuses a multiply and an add.
if(WEIR_WERROR)
  add_compile_options(-Werror)
endif()
if(WEIR_SANITIZE)
  add_compile_options(-fsanitize=${WEIR_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${WEIR_SANITIZE})
  add_compile_definitions(WEIR_SANITIZED)
endif()

# The option tables hold thousands of pointers, so packed relocations take 100 KiB off the program and
# its idle memory. A C library that names them can load them.
include(CheckLinkerFlag)
include(CheckSymbolExists)
check_symbol_exists(DT_RELR elf.h WEIR_LIBC_HAS_RELR)
check_linker_flag(C LINKER:--fatal-warnings,-z,pack-relative-relocs WEIR_LINKER_HAS_RELR)
if(WEIR_LIBC_HAS_RELR AND WEIR_LINKER_HAS_RELR AND NOT WEIR_SANITIZE)
  add_link_options(LINKER:-z,pack-relative-relocs)
endif()
