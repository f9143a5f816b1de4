package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	arrowpb "github.com/open-telemetry/otel-arrow/go/api/experimental/arrow/v1"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/protobuf/proto"
)

const runLimit = 10 * time.Minute

// send sends a file's messages as they are, and fails at the first that is not acknowledged. It
// prints, as JSON, the time that it took and the 99th percentile of the requests' times.
func send(flags *flag.FlagSet, arguments []string) {
	port := flags.Int("port", 4317, "a port on loopback")
	name := flags.String("signal", "logs", "logs, traces or metrics")
	protocol := flags.String("protocol", "grpc", "grpc for OTLP requests, otap for an OTAP stream, http for any bodies")
	passes := flags.Int("passes", 1, "times to send the file")
	inFlight := flags.Int("in-flight", 8, "messages awaiting an answer")
	connections := flags.Int("connections", 1, "grpc: connections, which take turns")
	rate := flags.Float64("rate", 0, "grpc: requests a second, in place of -in-flight")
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
	// A channel connects on first use.
	channels := make([]*grpc.ClientConn, *connections)
	for i := range channels {
		var err error
		channels[i], err = grpc.NewClient(loopback(*port), grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithNoProxy(), grpc.WithWriteBufferSize(bufferBytes / *connections), grpc.WithDefaultCallOptions(options...))
		check(err)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: *inFlight}, Timeout: runLimit}
	ctx, cancel := context.WithTimeout(context.Background(), runLimit)
	defer cancel()

	messages, signal := readMessages(flags.Arg(0)), signals[*name]
	all := slices.Repeat(messages, *passes)
	var turn atomic.Int64
	export := func(request []byte) error {
		channel := channels[turn.Add(1)%int64(len(channels))]
		var response []byte
		if err := channel.Invoke(ctx, signal.otlpMethod, &request, &response); err != nil {
			return err
		}
		return rejection(response)
	}
	started := time.Now()
	var waits []time.Duration
	switch {
	case *protocol == "grpc" && *rate > 0:
		check(export(all[0])) // Connects.
		waits = atRate(all, *rate, export)
	case *protocol == "grpc":
		waits = inParallel(all, *inFlight, export)
	case *protocol == "http":
		waits = inParallel(all, *inFlight, func(body []byte) error {
			return post(client, "http://"+loopback(*port)+*path, headers, body)
		})
	case *protocol == "otap":
		for range *passes {
			stream, err := channels[0].NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, signal.otapMethod)
			check(err)
			sendStream(stream, messages, *inFlight)
		}
	default:
		log.Fatalf("unknown protocol %q", *protocol)
	}
	report(time.Since(started), len(all), waits)
}

// rejection fails for a partial success that left something out. Every signal's has one layout.
func rejection(message []byte) error {
	response := plogotlp.NewExportResponse()
	if err := response.UnmarshalProto(message); err != nil {
		return err
	}
	if partial := response.PartialSuccess(); partial.RejectedLogRecords() > 0 {
		return fmt.Errorf("%d items were rejected: %s", partial.RejectedLogRecords(), partial.ErrorMessage())
	}
	return nil
}

func report(elapsed time.Duration, requests int, waits []time.Duration) {
	figures := map[string]float64{"elapsed_s": elapsed.Seconds(), "requests": float64(requests)}
	if len(waits) > 0 {
		slices.Sort(waits)
		figures["p99_s"] = waits[len(waits)*99/100].Seconds()
	}
	check(json.NewEncoder(os.Stdout).Encode(figures))
}

func timed(deliver func([]byte) error, message []byte) time.Duration {
	started := time.Now()
	check(deliver(message))
	return time.Since(started)
}

// inParallel keeps so many messages in flight, and returns how long each waited for its answer.
func inParallel(messages [][]byte, workers int, deliver func([]byte) error) []time.Duration {
	waits := make([]time.Duration, len(messages))
	var taken atomic.Int64
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for i := taken.Add(1) - 1; i < int64(len(messages)); i = taken.Add(1) - 1 {
				waits[i] = timed(deliver, messages[i])
			}
		})
	}
	group.Wait()
	return waits
}

// atRate keeps to its schedule however slow the answers are, so a stall delays every message that
// falls due during it.
func atRate(messages [][]byte, perSecond float64, deliver func([]byte) error) []time.Duration {
	waits := make([]time.Duration, len(messages))
	started := time.Now()
	var group sync.WaitGroup
	for i, message := range messages {
		time.Sleep(time.Until(started.Add(time.Duration(float64(i) / perSecond * float64(time.Second)))))
		group.Go(func() { waits[i] = timed(deliver, message) })
	}
	group.Wait()
	return waits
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
