/* The files of the live page, which the build makes from the folder page/. */
#pragma once

#include "base/macros.h"

typedef struct weir_page_file {
    const char *path; /* "/index.html" */
    const char *content_type;
    const uint8_t *bytes;
    size_t size;
} weir_page_file;

extern const weir_page_file weir_page_files[]; /* Ends with {0}. */
