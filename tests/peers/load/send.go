package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"sync"
	"time"

	arrowpb "github.com/open-telemetry/otel-arrow/go/api/experimental/arrow/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/protobuf/proto"
)

const runLimit = 10 * time.Minute

// send sends a file's messages as they are, and fails at the first that is not acknowledged.
func send(flags *flag.FlagSet, arguments []string) {
	port := flags.Int("port", 4317, "a port on loopback")
	name := flags.String("signal", "logs", "logs, traces or metrics")
	protocol := flags.String("protocol", "grpc", "grpc for OTLP requests, otap for an OTAP stream, http for any bodies")
	passes := flags.Int("passes", 1, "times to send the file")
	inFlight := flags.Int("in-flight", 8, "messages awaiting an answer")
	compress := flags.Bool("gzip", false, "grpc: compress each message")
	path := flags.String("path", "/v1/logs", "http: where to post")
	headers := http.Header{}
	flags.Func("header", "http: 'Name: value'; may be repeated", func(text string) error {
		name, value, _ := strings.Cut(text, ": ")
		headers.Add(name, value)
		return nil
	})
	check(flags.Parse(arguments))

	options := []grpc.CallOption{grpc.ForceCodec(verbatim{})}
	if *compress {
		options = append(options, grpc.UseCompressor(gzip.Name))
	}
	// The channel connects on first use.
	channel, err := grpc.NewClient(loopback(*port), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithWriteBufferSize(bufferBytes), grpc.WithDefaultCallOptions(options...))
	check(err)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: *inFlight}, Timeout: runLimit}
	ctx, cancel := context.WithTimeout(context.Background(), runLimit)
	defer cancel()

	messages, signal := readMessages(flags.Arg(0)), signals[*name]
	for range *passes {
		switch *protocol {
		case "grpc":
			inParallel(messages, *inFlight, func(request []byte) error {
				return channel.Invoke(ctx, signal.otlpMethod, &request, new([]byte))
			})
		case "http":
			inParallel(messages, *inFlight, func(body []byte) error {
				return post(client, "http://"+loopback(*port)+*path, headers, body)
			})
		case "otap":
			stream, err := channel.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, signal.otapMethod)
			check(err)
			sendStream(stream, messages, *inFlight)
		default:
			log.Fatalf("unknown protocol %q", *protocol)
		}
	}
}

func inParallel(messages [][]byte, workers int, deliver func([]byte) error) {
	queue := make(chan []byte, len(messages))
	for _, message := range messages {
		queue <- message
	}
	close(queue)
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for message := range queue {
				check(deliver(message))
			}
		})
	}
	group.Wait()
}

func post(client *http.Client, url string, headers http.Header, body []byte) error {
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = headers
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, text)
	}
	return err
}

func sendStream(stream grpc.ClientStream, batches [][]byte, inFlight int) {
	window := make(chan struct{}, inFlight)
	go func() {
		for _, message := range batches {
			window <- struct{}{}
			if stream.SendMsg(&message) != nil {
				return // The reason comes from RecvMsg.
			}
		}
	}()
	for range batches {
		var message []byte
		var status arrowpb.BatchStatus
		check(stream.RecvMsg(&message))
		check(proto.Unmarshal(message, &status))
		if status.StatusCode != arrowpb.StatusCode_OK {
			log.Fatalf("%s: %s", status.StatusCode, status.StatusMessage)
		}
		<-window
	}
	check(stream.CloseSend())
}
