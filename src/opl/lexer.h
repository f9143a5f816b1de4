/* Splits the text of any of the three languages into tokens, one at a time. */
#pragma once

#include "opl/compiler.h"

typedef enum opl_token_kind {
    OPL_TOKEN_END, /* Also what follows an error, so that every loop over tokens stops. */
    OPL_TOKEN_WORD,
    OPL_TOKEN_SYMBOL,
    OPL_TOKEN_INTEGER, /* Numbers have no sign, and are not yet known to be in range. */
    OPL_TOKEN_DOUBLE,
    OPL_TOKEN_STRING, /* r"..." too. */
} opl_token_kind;

typedef struct opl_token {
    opl_token_kind kind;
    uint32_t offset;
    weir_str text;    /* As written. */
    weir_str content; /* Of a string, with its escapes decoded. It lasts as long as the plan. */
} opl_token;

/* The first token at or after `offset`. */
opl_token weir_opl_token_at(opl_compiler *compiler, uint32_t offset);
