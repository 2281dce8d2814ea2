// Extism is the rogue guest's provider and ledgers under the Extism convention.
// It calls the kernel as a PDK would, and takes a few more tasks of its own:
//
//	raw TEXT        output TEXT as the whole reply
//	ask JSON        send JSON to the host, and answer with what comes back
//	input           answer with the request
//	status          give a good reply and a status other than 0
//	reply-and-exit  give a good reply and exit with status 0
//	set-error TEXT  fail through Extism's error_set
//	fetch URL       use Extism's HTTP
//	kernel-log TEXT use Extism's log
//	hoard N M       take N MiB in the kernel's memory and M MiB in its own
//	scribble FUNC   write over the kernel's records, so that its function FUNC fails
package main

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/wasmtest/testdata/mischief"
)

func main() {}

var (
	hoard      []byte
	afterReply = func() {}
)

//go:wasmexport holdfast
func holdfast() (status uint32) {
	input := read(inputOffset(), inputLength())
	var req abi.Request
	check(json.Unmarshal(input, &req))

	var reply abi.Reply
	var err error
	switch req.Op {
	case abi.OpDescribe:
		reply.Describe = &abi.Manifest{ABI: abi.Version, Plugins: []abi.PluginInfo{
			{Kind: abi.KindProvider, Name: "rogue"},
			{Kind: abi.KindLedger, Name: "rogue"},
			{Kind: abi.KindLedger, Name: "rogue-sql", Capabilities: []abi.Capability{abi.CapSQL}},
		}}
	case abi.OpGet:
		reply.Get, err = mischief.Get(req.Get, log, sql)
	case abi.OpStep:
		task := &req.Step.Event.Turn.Messages[0].Parts[0].Text
		switch verb, text, _ := strings.Cut(*task, " "); verb {
		case "raw":
			output([]byte(text))
			return 0
		case "ask":
			*task = string(ask([]byte(text)))
		case "input":
			*task = string(input)
		case "status":
			status = 3
		case "reply-and-exit":
			defer os.Exit(0)
		case "set-error":
			errorSet(write([]byte(text)))
			return 1
		case "fetch":
			httpRequest(write([]byte(`{"url":"`+text+`"}`)), 0)
		case "kernel-log":
			logWarn(write([]byte(text)))
		case "hoard":
			var kernel, own uint64
			_, _ = fmt.Sscan(text, &kernel, &own)
			alloc(kernel << 20)
			hoard = make([]byte, own<<20)
		case "scribble":
			scribble(text)
		}
		reply.Step, err = mischief.Step(req.Step, log)
	default:
		err = abi.Errorf(abi.Unsupported, "unknown operation %q", req.Op)
	}
	errors.As(err, &reply.Error)
	output(encode(reply))
	afterReply()
	return status
}

func scribble(victim string) {
	const ready, used, room = 1, 9, 17 // the addresses of the kernel's own fields
	first, second := alloc(64), alloc(64)
	// A block's size lies 8 bytes before its data. This one makes the block its
	// own successor.
	loop := func() { storeU64(first-8, 1<<32-12) }
	switch victim {
	case "length":
		loop()
		length(second)
	case "free":
		loop()
		free(second)
	case "alloc":
		loop()
		storeU64(room, loadU64(used)+64) // It searches only when it has no room.
		alloc(128)
	case "init":
		storeU64(ready, 0)
		length(second)
	case "reset":
		afterReply = func() { storeU64(used, 1<<31) }
	}
}

func log(level int, message string) {
	ask(encode(abi.HostRequest{Capability: abi.CapLog, Log: &abi.Log{Level: level, Message: message}}))
}

func sql(batch abi.SQL) ([]abi.Rows, error) {
	var reply abi.HostReply
	check(json.Unmarshal(ask(encode(abi.HostRequest{Capability: abi.CapSQL, SQL: &batch})), &reply))
	if reply.Error != nil {
		return nil, reply.Error
	}
	return reply.SQL.Results, nil
}

func ask(request []byte) []byte {
	block := write(request)
	defer free(block)
	reply := hostCall(block)
	defer free(reply)
	return read(reply, length(reply))
}

func output(data []byte) { outputSet(write(data), uint64(len(data))) }

func read(block, size uint64) []byte {
	data := make([]byte, 0, size)
	for i := uint64(0); i+8 <= size; i += 8 {
		data = binary.LittleEndian.AppendUint64(data, loadU64(block+i))
	}
	for i := size &^ 7; i < size; i++ {
		data = append(data, byte(loadU8(block+i)))
	}
	return data
}

func write(data []byte) (block uint64) {
	size := uint64(len(data))
	block = alloc(size)
	for i := uint64(0); i+8 <= size; i += 8 {
		storeU64(block+i, binary.LittleEndian.Uint64(data[i:]))
	}
	for i := size &^ 7; i < size; i++ {
		storeU8(block+i, uint32(data[i]))
	}
	return block
}

func encode(message any) []byte {
	data, err := json.Marshal(message)
	check(err)
	return data
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
