/* Values as OPL text. */
#include "base/number.h"
#include "opl/functions.h"

#include <math.h>

void weir_opl_write_string(weir_writer *writer, weir_str text)
{
    weir_write_byte(writer, '"');
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = (uint8_t)text.ptr[i];
        if (byte == '"' || byte == '\\') weir_write_byte(writer, '\\');
        if (byte < ' ')
            weir_write_format(writer, "\\u%04x", byte);
        else
            weir_write_byte(writer, byte);
    }
    weir_write_byte(writer, '"');
}

void weir_opl_write_value(weir_writer *writer, weir_value value)
{
    WEIR_ASSERT(opl_is(value, OPL_NULL | OPL_BOOL | OPL_INT | OPL_DOUBLE | OPL_STRING));
    if (opl_is(value, OPL_NULL)) {
        weir_write_text(writer, "null");
    } else if (value.type == WEIR_TYPE_STRING) {
        weir_opl_write_string(writer, weir_value_str(value));
    } else if (value.type == WEIR_TYPE_DOUBLE && !isfinite(value.word.real)) {
        char digits[WEIR_NUMBER_SIZE];
        weir_format_double(value.word.real, digits);
        weir_write_format(writer, "(\"%s\" as Double)", digits);
    } else {
        weir_opl_write_scalar(writer, value);
    }
}
