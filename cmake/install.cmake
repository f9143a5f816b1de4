# libweir, the manual and completions, and what `cmake --install` copies: the components `program`
# and `library`. The installed files find each other by relative paths, so the prefix can move.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# ---- The program ----

set(described weir.1 weir.bash _weir weir.fish)
add_custom_command(OUTPUT ${described}
  COMMAND sh ${PROJECT_SOURCE_DIR}/packaging/describe-commands $<TARGET_FILE:weir>
  DEPENDS weir packaging/describe-commands packaging/describe-commands.awk VERBATIM)
add_custom_target(manual ALL DEPENDS ${described})

set(built ${PROJECT_BINARY_DIR})
set(data ${CMAKE_INSTALL_DATADIR})
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS weir)
install(FILES ${built}/weir.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${built}/weir.bash DESTINATION ${data}/bash-completion/completions RENAME weir)
install(FILES ${built}/_weir DESTINATION ${data}/zsh/site-functions)
install(FILES ${built}/weir.fish DESTINATION ${data}/fish/vendor_completions.d)
install(FILES docs/weir.schema.json DESTINATION ${data}/weir)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# ---- The library ----

# Appends what `target` links, at any depth, to `archives` if we build it and otherwise to `flags`.
function(weir_gather_links target)
  if(target MATCHES "^PkgConfig::(.*)")
    list(APPEND flags ${${CMAKE_MATCH_1}_LDFLAGS})
  elseif(target STREQUAL Threads::Threads)
    list(APPEND flags -pthread)
  elseif(NOT TARGET ${target})
    list(APPEND flags -l${target})
  elseif(NOT target IN_LIST archives)
    get_property(links TARGET ${target} PROPERTY ALIASED_TARGET)
    if(NOT links)
      get_property(links TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
      list(APPEND archives ${target})
    endif()
    foreach(link IN LISTS links)
      weir_gather_links(${link})
    endforeach()
  endif()
  list(REMOVE_DUPLICATES flags)
  set(archives ${archives} PARENT_SCOPE)
  set(flags ${flags} PARENT_SCOPE)
endfunction()

weir_gather_links(weir_api)
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
list(POP_FRONT files api_file)

# Both libraries are one object, linked from the program's own. It holds machine code even after
# link-time optimisation, and only the API is global, so no name in it can clash with a user's.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  set(to_machine_code -flinker-output=nolto-rel)
elseif(CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  set(to_machine_code -flto)
endif()
add_custom_command(OUTPUT libweir.o
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -fPIC ${to_machine_code} -o libweir.o
    -Wl,--whole-archive ${api_file} -Wl,--no-whole-archive -Wl,--start-group ${files} -Wl,--end-group
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden libweir.o
  DEPENDS ${archives} VERBATIM)

add_library(libweir_static STATIC ${built}/libweir.o)
add_library(libweir_shared SHARED ${built}/libweir.o)
add_dependencies(libweir_shared libweir_static) # Or make would write the object twice at once.
target_link_libraries(libweir_static INTERFACE ${flags})
target_link_libraries(libweir_shared PRIVATE ${flags})
target_link_options(libweir_shared PRIVATE LINKER:--no-undefined)
set_target_properties(libweir_static libweir_shared PROPERTIES OUTPUT_NAME weir LINKER_LANGUAGE C)
set_target_properties(libweir_static PROPERTIES EXPORT_NAME static)
set_target_properties(libweir_shared PROPERTIES EXPORT_NAME weir
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH to_headers ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN flags " " private_libs)
configure_file(packaging/weir.pc.in weir.pc @ONLY)
write_basic_package_version_file(weir-config-version.cmake COMPATIBILITY SameMinorVersion)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS libweir_static libweir_shared EXPORT weir-config
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/weir TYPE INCLUDE)
install(FILES ${built}/weir.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(EXPORT weir-config NAMESPACE weir:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/weir)
install(FILES ${built}/weir-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/weir)
