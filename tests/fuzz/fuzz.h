/* The entry point of every fuzzer. It aborts on a finding and otherwise returns 0. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
