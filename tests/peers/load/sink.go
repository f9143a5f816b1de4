package main

import (
	"compress/gzip"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	arrowpb "github.com/open-telemetry/otel-arrow/go/api/experimental/arrow/v1"
	otap "github.com/open-telemetry/otel-arrow/go/pkg/otel/arrow_record"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	windowBytes       = 32 << 20
	decoderLimitBytes = 4 << 30
)

// A destination acknowledges one signal. Its files may be nil.
type destination struct {
	signal   kind
	requests *os.File // Everything that arrives, as OTLP.
	batches  *os.File // OTAP messages, as they arrive.
}

// sink serves until SIGTERM, and then prints how many bytes it read from its sockets.
func sink(flags *flag.FlagSet, arguments []string) {
	port := flags.Int("port", 4317, "a port on loopback")
	name := flags.String("signal", "logs", "logs, traces or metrics")
	protocol := flags.String("protocol", "grpc", "grpc for OTLP and OTAP, or https for OTLP")
	cert := flags.String("cert", "", "https: the certificate's file")
	key := flags.String("key", "", "https: the key's file")
	requests := flags.String("requests", "", "decode what arrives, and write it here as OTLP")
	batches := flags.String("batches", "", "write OTAP messages here")
	check(flags.Parse(arguments))

	d := destination{signals[*name], create(*requests), create(*batches)}
	socket, err := net.Listen("tcp", loopback(*port))
	check(err)
	listener := &meter{Listener: socket}
	if *protocol == "https" {
		go func() { check(http.ServeTLS(listener, d, *cert, *key)) }()
	} else {
		server := grpc.NewServer(grpc.UnknownServiceHandler(d.serveGRPC), grpc.ForceServerCodec(verbatim{}),
			grpc.MaxRecvMsgSize(maxMessageBytes), grpc.ReadBufferSize(bufferBytes),
			grpc.InitialWindowSize(windowBytes), grpc.InitialConnWindowSize(windowBytes))
		go func() { check(server.Serve(listener)) }()
	}
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer cancel()
	log.Print("ready")
	<-ctx.Done()
	fmt.Println(listener.bytes.Load())
}

func create(path string) *os.File {
	if path == "" {
		return nil
	}
	file, err := os.Create(path)
	check(err)
	return file
}

// keep makes one write, which os.File does not interleave with others.
func keep(file *os.File, message []byte) {
	if file != nil {
		_, err := file.Write(framed(message))
		check(err)
	}
}

func (d destination) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	var body io.Reader = request.Body
	var err error
	if d.requests != nil && request.Header.Get("Content-Encoding") == "gzip" {
		body, err = gzip.NewReader(body)
		check(err)
	}
	message, err := io.ReadAll(body)
	check(err)
	keep(d.requests, message)
	response.Header().Set("Content-Type", "application/x-protobuf")
}

func (d destination) serveGRPC(_ any, stream grpc.ServerStream) error {
	switch method, _ := grpc.MethodFromServerStream(stream); method {
	case d.signal.otlpMethod:
		var request []byte
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		keep(d.requests, request)
		return stream.SendMsg(new([]byte))
	case d.signal.otapMethod:
		return d.serveOTAP(stream)
	default:
		return status.Error(codes.Unimplemented, method)
	}
}

func (d destination) serveOTAP(stream grpc.ServerStream) error {
	consumer := otap.NewConsumer(otap.WithMemoryLimit(decoderLimitBytes))
	err := stream.SendHeader(nil)
	for err == nil {
		var message []byte
		if err = stream.RecvMsg(&message); err == nil {
			answer := d.accept(consumer, message)
			err = stream.SendMsg(&answer)
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}

// accept returns the BatchStatus for an OTAP message.
func (d destination) accept(consumer *otap.Consumer, message []byte) []byte {
	var records batch
	check(proto.Unmarshal(message, &records))
	keep(d.batches, message)
	result := &arrowpb.BatchStatus{BatchId: records.BatchId}
	if d.requests != nil {
		if request, err := d.signal.toOTLP(consumer, &records); err == nil {
			keep(d.requests, request)
		} else {
			result.StatusCode, result.StatusMessage = arrowpb.StatusCode_INVALID_ARGUMENT, "the Go codec cannot read this"
			log.Print(err)
		}
	}
	answer, err := proto.Marshal(result)
	check(err)
	return answer
}

// A meter counts the bytes that are read from its connections.
type meter struct {
	net.Listener
	bytes atomic.Int64
}

type meteredConnection struct {
	net.Conn
	total *atomic.Int64
}

func (m *meter) Accept() (net.Conn, error) {
	connection, err := m.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return meteredConnection{connection, &m.bytes}, nil
}

func (c meteredConnection) Read(buffer []byte) (int, error) {
	count, err := c.Conn.Read(buffer)
	c.total.Add(int64(count))
	return count, err
}
