/* The field numbers of otel-arrow's arrow_service.proto. */
#pragma once

enum { OTAP_BATCH_ID = 1, OTAP_BATCH_PAYLOAD, OTAP_BATCH_HEADERS };
enum { OTAP_PAYLOAD_SCHEMA_ID = 1, OTAP_PAYLOAD_TYPE, OTAP_PAYLOAD_RECORD };
enum { OTAP_STATUS_BATCH_ID = 1, OTAP_STATUS_CODE, OTAP_STATUS_MESSAGE };
