package guest

import (
	"runtime"
	"unsafe"

	"github.com/holdfast/holdfast/abi"
)

const (
	// A buffer that grew past keepBytes is let go after use.
	keepBytes = 1 << 20
	// Letting go of collectBytes runs the collector at once. Left to its own
	// pace it would first let the heap double, and Wasm memory never shrinks.
	collectBytes = 4 << 20
)

// The host reads and writes these by address, so they must stay reachable.
var (
	request   []byte
	reply     []byte
	hostBytes []byte // a host request, then its reply
)

//go:wasmexport holdfast_buffer
func exportBuffer(size uint32) unsafe.Pointer {
	garbage := cap(request) + cap(reply)
	request, reply = nil, nil
	if garbage >= collectBytes {
		runtime.GC()
	}
	request = make([]byte, size)
	return address(request)
}

//go:wasmexport holdfast_call
func exportCall(length uint32) uint64 {
	reply = recycle(reply)

	var req abi.Request
	var out *abi.Reply
	if _, err := req.UnmarshalMsg(request[:length]); err != nil {
		out = &abi.Reply{Error: abi.Errorf(abi.Invalid, "the request is malformed: %v", err)}
	} else {
		out = Handle(&req, askHost, registered...)
	}
	reply, _ = out.MarshalMsg(reply) // No message has a field that can fail to encode.
	hostBytes = recycle(hostBytes)

	// Wasm has one thread and no preemption: the collector's workers run only
	// when this goroutine gives way.
	runtime.Gosched()
	return uint64(uintptr(address(reply)))<<32 | uint64(len(reply))
}

//go:wasmimport holdfast call
func importCall(req unsafe.Pointer, reqLen uint32, buf unsafe.Pointer, bufCap uint32) (replyLen uint32)

func askHost(req *abi.HostRequest) *abi.HostReply {
	hostBytes, _ = req.MarshalMsg(hostBytes[:0])
	n := importCall(address(hostBytes), uint32(len(hostBytes)), address(hostBytes), uint32(cap(hostBytes)))
	if int(n) > cap(hostBytes) {
		hostBytes = make([]byte, n)
		importCall(nil, 0, address(hostBytes), n)
	}
	out := new(abi.HostReply)
	if _, err := out.UnmarshalMsg(hostBytes[:n]); err != nil {
		return &abi.HostReply{Error: abi.Errorf(abi.Internal, "the host's reply is malformed: %v", err)}
	}
	return out
}

func recycle(buf []byte) []byte {
	if cap(buf) > keepBytes {
		return nil
	}
	return buf[:0]
}

func address(buf []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(buf)) }
