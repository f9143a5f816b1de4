#include "nodes/common/kafka/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#define LIBRARY_NAME "librdkafka.so.1"

weir_rdkafka weir_rd;

static weir_status load(weir_error *err)
{
#define SYMBOL(name) {"rd_kafka_" #name, offsetof(weir_rdkafka, name)},
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {WEIR_RDKAFKA_FUNCTIONS(SYMBOL)};

    void *library = dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
        return weir_fail(err, WEIR_UNAVAILABLE, "Kafka needs librdkafka, so install it: %s",
                         dlerror());
    for (size_t i = 0; i < WEIR_COUNT_OF(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (function == NULL) {
            dlclose(library);
            return weir_fail(err, WEIR_UNAVAILABLE,
                             LIBRARY_NAME " has no %s; Kafka needs version 2.0 or later",
                             symbols[i].name);
        }
        memcpy((char *)&weir_rd + symbols[i].offset, (const void *)&function, sizeof function);
    }
    return WEIR_OK;
}

weir_status weir_rdkafka_load(weir_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    pthread_mutex_lock(&lock);
    weir_status status = loaded ? WEIR_OK : load(err);
    loaded = status == WEIR_OK;
    pthread_mutex_unlock(&lock);
    return status;
}
