// The benchmark's sender and destination. While a pipeline is being timed they only move bytes;
// when its output is being checked they decode it with upstream's codecs, which share nothing
// with weir. Every file is a run of messages, each after its length as a big-endian uint32.
package main

import (
	"encoding/binary"
	"flag"
	"fmt"
	"log"
	"os"
)

const (
	maxMessageBytes = 64 << 20
	bufferBytes     = 512 << 10
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func readMessages(path string) [][]byte {
	data, err := os.ReadFile(path)
	check(err)
	var messages [][]byte
	for start := 0; start < len(data); {
		size := int(binary.BigEndian.Uint32(data[start:]))
		messages = append(messages, data[start+4:start+4+size])
		start += 4 + size
	}
	return messages
}

func framed(message []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...)
}

// encode writes a file of OTLP requests to standard output as one OTAP stream.
func encode(flags *flag.FlagSet, arguments []string) {
	name := flags.String("signal", "logs", "logs, traces or metrics")
	check(flags.Parse(arguments))
	encoder := newEncoder(signals[*name])
	for _, request := range readMessages(flags.Arg(0)) {
		batch, err := encoder(request)
		check(err)
		_, err = os.Stdout.Write(framed(batch))
		check(err)
	}
}

func main() {
	log.SetFlags(0)
	command := ""
	if len(os.Args) > 1 {
		command = os.Args[1]
	}
	flags := flag.NewFlagSet(command, flag.ExitOnError)
	switch command {
	case "encode":
		encode(flags, os.Args[2:])
	case "send":
		send(flags, os.Args[2:])
	case "sink":
		sink(flags, os.Args[2:])
	default:
		log.Fatal("usage: load encode|send|sink [FLAG...] [FILE]; -h lists a command's flags")
	}
}
