#include "nodes/common/hec_options.h"

const weir_option weir_hec_name_option_table[] = {
    {"host", WEIR_FIELD(STRING, weir_hec_names, of[WEIR_HEC_HOST]), .default_text = "host.name",
     .help = "The attribute for an event's host."},
    {"source", WEIR_FIELD(STRING, weir_hec_names, of[WEIR_HEC_SOURCE]),
     .default_text = "com.splunk.source", .help = "The attribute for its source."},
    {"sourcetype", WEIR_FIELD(STRING, weir_hec_names, of[WEIR_HEC_SOURCETYPE]),
     .default_text = "com.splunk.sourcetype", .help = "The attribute for its sourcetype."},
    {"index", WEIR_FIELD(STRING, weir_hec_names, of[WEIR_HEC_INDEX]),
     .default_text = "com.splunk.index", .help = "The attribute for its index."},
    {0},
};
