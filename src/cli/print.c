#include "cli/print.h"

#include <stdio.h>

static weir_status check_output(weir_error *err)
{
    return ferror(stdout) ? weir_fail_errno(err, "cannot write to standard output") : WEIR_OK;
}

weir_status weir_print_flush(weir_error *err)
{
    fflush(stdout);
    return check_output(err);
}

weir_status weir_print(weir_writer *text, weir_error *err)
{
    if (text->failed) return weir_fail_memory(err);
    fwrite(weir_writer_str(text).ptr, 1, text->len, stdout);
    text->len = 0;
    return check_output(err);
}
