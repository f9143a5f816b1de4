/* Whatever arrays an IPC stream yields keep every guarantee of arrow/array.h. */
#include "arrow/ipc_reader.h"
#include "fuzz/fuzz.h"
#include "unit/arrow/array_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static weir_codecs codecs;
    weir_pool pool = {0};
    weir_slice stream;
    WEIR_ASSERT(weir_slice_copy(&pool, (weir_str){(const char *)data, size}, &stream));

    weir_ipc_reader reader = {0};
    weir_ipc_context context = {&pool, &codecs, 256 * WEIR_KIB};
    weir_ipc_body body;
    bool has_schema;
    for (weir_slice rest = stream;
         weir_ipc_advance(&reader, &context, &rest, &has_schema, &body, NULL) == WEIR_OK;) {
        for (size_t i = 0; i < reader.field_count; i++)
            reader.columns[i].is_wanted = reader.fields[i].type < WEIR_ARROW_LIST;
        weir_array *arrays[WEIR_IPC_MAX_FIELDS];
        if (weir_ipc_read_rows(&reader, &context, &body, arrays, NULL) != WEIR_OK) continue;
        for (size_t i = 0; i < reader.field_count; i++) {
            WEIR_ASSERT(arrays[i] == NULL || arrays[i]->length == body.rows);
            check_array(arrays[i]);
            weir_array_unref(arrays[i]);
        }
    }
    weir_ipc_reader_release(&reader);
    weir_slice_release(&stream);
    weir_pool_finish(&pool);
    return 0;
}
