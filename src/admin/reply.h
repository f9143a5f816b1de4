/* Answers from the admin port, all of which carry the headers that keep a browser strict. */
#pragma once

#include "base/writer.h"
#include "net/http_server.h"

#define WEIR_JSON_TYPE "application/json"
#define WEIR_TEXT_TYPE "text/plain; charset=utf-8"
#define WEIR_STOPPED "weir has stopped"

void weir_reply(weir_http_request *request, int status, const char *content_type, weir_slice body);
/* Takes what was written. If that failed, the answer is 503. */
void weir_reply_written(weir_http_request *request, int status, const char *content_type,
                        weir_writer *body);
void weir_reply_error(weir_http_request *request, int status, const char *message);
/* Begins a 200 whose body follows through weir_http_write. */
void weir_reply_begin(weir_http_request *request, const char *content_type);

/* An on_message for requests that are accepted only to be answered later. */
void weir_ignore_body(void *context, weir_http_request *request, weir_slice *message);
