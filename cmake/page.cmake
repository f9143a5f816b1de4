# Builds the files of src/admin/page into the admin library, as the table of src/admin/page.h.
set(page_type_html "text/html")
set(page_type_css "text/css")
set(page_type_js "text/javascript")
set(page_type_svg "image/svg+xml")

file(GLOB page_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/admin/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})

set(page_rows "")
foreach(path IN LISTS page_files)
  cmake_path(GET path FILENAME name)
  string(REGEX REPLACE ".*\\." "" extension ${name})
  file(SIZE ${path} size)
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${hex})
  string(APPEND page_rows "    {\"/${name}\", \"${page_type_${extension}}; charset=utf-8\", "
    "(const uint8_t[]){${bytes}}, ${size}},\n")
endforeach()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/page_files.c @ONLY CONTENT
  "#include \"admin/page.h\"\n\nconst weir_page_file weir_page_files[] = {\n@page_rows@    {0},\n};\n")
target_sources(weir_admin PRIVATE ${PROJECT_BINARY_DIR}/page_files.c)
