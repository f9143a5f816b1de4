/* The settings with which the HEC tests and fuzzers decode and encode. */
#pragma once

#include "formats/hec/decode.h"
#include "formats/hec/encode.h"

#define HEC_TEST_ATTRIBUTES                                                      \
    {WEIR_STR_INIT("host.name"), WEIR_STR_INIT("source"), WEIR_STR_INIT("type"), \
     WEIR_STR_INIT("index")}

static const weir_hec_decode_config hec_test_decoding = {
    .attributes = HEC_TEST_ATTRIBUTES,
    .max_bytes = 16 * WEIR_MIB,
    .max_depth = WEIR_DEFAULT_MAX_DEPTH,
};

static const weir_hec_encode_config hec_test_encoding = {
    .attributes = HEC_TEST_ATTRIBUTES,
    .severity_text_field = WEIR_STR_INIT("level"),
    .severity_number_field = WEIR_STR_INIT("number"),
    .max_event_bytes = WEIR_MIB,
    .max_total_bytes = 64 * WEIR_MIB,
};
