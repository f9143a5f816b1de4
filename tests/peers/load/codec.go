package main

import (
	"errors"

	arrowpb "github.com/open-telemetry/otel-arrow/go/api/experimental/arrow/v1"
	otap "github.com/open-telemetry/otel-arrow/go/pkg/otel/arrow_record"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/proto"
)

type batch = arrowpb.BatchArrowRecords

// A kind is one signal: its gRPC methods, and its conversions between OTLP bytes and OTAP.
type kind struct {
	otlpMethod, otapMethod string
	toOTAP                 func(*otap.Producer, []byte) (*batch, error)
	toOTLP                 func(*otap.Consumer, *batch) ([]byte, error)
}

var signals = map[string]kind{
	"logs": {
		"/opentelemetry.proto.collector.logs.v1.LogsService/Export",
		arrowpb.ArrowLogsService_ArrowLogs_FullMethodName,
		producing(new(plog.ProtoUnmarshaler).UnmarshalLogs, (*otap.Producer).BatchArrowRecordsFromLogs),
		consuming((*otap.Consumer).LogsFrom, new(plog.ProtoMarshaler).MarshalLogs),
	},
	"traces": {
		"/opentelemetry.proto.collector.trace.v1.TraceService/Export",
		arrowpb.ArrowTracesService_ArrowTraces_FullMethodName,
		producing(new(ptrace.ProtoUnmarshaler).UnmarshalTraces, (*otap.Producer).BatchArrowRecordsFromTraces),
		consuming((*otap.Consumer).TracesFrom, new(ptrace.ProtoMarshaler).MarshalTraces),
	},
	"metrics": {
		"/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
		arrowpb.ArrowMetricsService_ArrowMetrics_FullMethodName,
		producing(new(pmetric.ProtoUnmarshaler).UnmarshalMetrics, (*otap.Producer).BatchArrowRecordsFromMetrics),
		consuming((*otap.Consumer).MetricsFrom, new(pmetric.ProtoMarshaler).MarshalMetrics),
	},
}

func producing[T any](unmarshal func([]byte) (T, error), produce func(*otap.Producer, T) (*batch, error)) func(*otap.Producer, []byte) (*batch, error) {
	return func(producer *otap.Producer, request []byte) (*batch, error) {
		data, err := unmarshal(request)
		if err != nil {
			return nil, err
		}
		return produce(producer, data)
	}
}

// Requests that are laid end to end make one request.
func consuming[T any](consume func(*otap.Consumer, *batch) ([]T, error), marshal func(T) ([]byte, error)) func(*otap.Consumer, *batch) ([]byte, error) {
	return func(consumer *otap.Consumer, records *batch) (request []byte, err error) {
		parts, err := consume(consumer, records)
		for _, part := range parts {
			bytes, failure := marshal(part)
			request, err = append(request, bytes...), errors.Join(err, failure)
		}
		return request, err
	}
}

// newEncoder returns the function that turns OTLP requests into the messages of one OTAP stream.
func newEncoder(signal kind) func([]byte) ([]byte, error) {
	producer := otap.NewProducer()
	return func(request []byte) ([]byte, error) {
		records, err := signal.toOTAP(producer, request)
		if err != nil {
			return nil, err
		}
		return proto.Marshal(records)
	}
}

// verbatim is a gRPC codec whose messages are their bytes.
type verbatim struct{}

func (verbatim) Name() string { return "proto" }

func (verbatim) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (verbatim) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = data
	return nil
}
