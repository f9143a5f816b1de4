/* The settings that the HEC receiver and exporter share. */
#pragma once

#include "config/option.h"
#include "formats/hec/protocol.h"

#define WEIR_HEC_PATH "/services/collector"

/* The attribute that stands for each of an event's host, source, sourcetype and index. */
typedef struct weir_hec_names {
    const char *of[WEIR_HEC_METADATA_COUNT];
} weir_hec_names;

extern const weir_option weir_hec_name_option_table[];
