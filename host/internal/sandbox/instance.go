package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/holdfast/holdfast/abi"
)

const (
	// minStartTime keeps a short limit on calls from failing a healthy start.
	minStartTime = 2 * time.Second
	// A buffer that grew past keepBytes is not kept for the next call.
	keepBytes = 1 << 20
)

// An instance is one running copy of a module. One goroutine uses it at a time.
type instance struct {
	*watchdog
	sandbox *Sandbox
	codec   codec
	guest   guest
	output  output
	exit    atomic.Pointer[sys.ExitError] // set once the module has closed

	access             access // of the call in progress
	request, hostReply []byte // encoded
}

type instanceKey struct{}

// instanceOf returns the instance that called a host function.
func instanceOf(ctx context.Context) *instance { return ctx.Value(instanceKey{}).(*instance) }

func (s *Sandbox) start(prog *program, logger *slog.Logger) (*instance, error) {
	in := &instance{sandbox: s, codec: prog.codec, output: output{sandbox: s, logger: logger}}
	in.watchdog = newWatchdog(context.WithValue(s.ctx, instanceKey{}, in), s.opts.CallTimeout)

	// No files, sockets, arguments or environment. wazero's default clock and
	// randomness are fakes.
	config := wazero.NewModuleConfig().
		WithStdout(&in.output.stdout).WithStderr(&in.output.stderr).
		WithSysWalltime().WithSysNanotime().WithRandSource(rand.Reader).
		WithNanosleep(in.sleep).WithOsyield(in.check)
	budget := &memoryBudget{limit: uint64(s.opts.MaxMemory), used: uint64(prog.overhead), exceeded: in.stop}
	ctx := experimental.WithMemoryAllocator(in.ctx, budget)
	// Both wazero and Extism report some exits with status 0 as success.
	ctx = experimental.WithCloseNotifier(ctx, experimental.CloseNotifyFunc(func(_ context.Context, status uint32) {
		in.exit.Store(sys.NewExitError(status))
	}))

	err := in.run(max(s.opts.CallTimeout, minStartTime), func() (err error) {
		in.guest, err = prog.instantiate(ctx, config)
		return err
	})
	if err != nil {
		in.close()
		return nil, fmt.Errorf("starting: %w", err)
	}
	return in, nil
}

// call sends one request. After an error, in.err says whether the instance is lost.
func (in *instance) call(ctx context.Context, req *abi.Request, grant *Grant) (*abi.Reply, error) {
	in.access, in.output.op = access{ctx: ctx, grant: grant}, req.Op
	defer func() {
		in.access.end()
		in.request, in.hostReply = recycle(in.request), recycle(in.hostReply)
	}()

	var err error
	if in.request, err = in.codec.encode(in.request, req); err != nil {
		return nil, fmt.Errorf("encoding the request: %w", err)
	}
	if rewrite := in.sandbox.opts.Rewrite; rewrite != nil {
		in.request = rewrite(in.request)
	}
	if limit := in.sandbox.opts.MaxMemory; int64(len(in.request)) > limit {
		return nil, fmt.Errorf("the request is larger than limits.plugin_memory (%s)", byteSize(limit))
	}

	var data []byte
	err = in.run(in.limit, func() (err error) {
		data, err = in.guest.exchange(in.ctx, in.request)
		return err
	})
	if err != nil {
		return nil, err
	}
	reply := new(abi.Reply)
	if err := in.codec.decode(data, reply, in.maxElements()); err != nil {
		in.stop(errors.New("its reply is malformed: " + err.Error()))
		return nil, in.err()
	}
	return reply, nil
}

// run runs guest code under a time limit. Any failure stops the instance.
func (in *instance) run(limit time.Duration, enter func() error) (err error) {
	in.arm(limit)
	defer func() {
		in.timeLeft()
		interrupted := in.err() != nil
		// wazero panics, for one, when it is refused a module's initial memory.
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
		exit := in.exit.Load()
		if _, exited := errors.AsType[*sys.ExitError](err); exit != nil && (exited || err == nil) {
			in.stop(fmt.Errorf("it exited with status %d", exit.ExitCode()))
		} else if err != nil {
			cause, _, _ := strings.Cut(cut(in.sandbox.redact(in.output.tenant, err.Error()), maxErrorBytes), "\nwasm stack trace:")
			in.stop(errors.New("it failed: " + cause))
		}
		// A guest that the host stopped was cut off, and explains nothing.
		if err = in.err(); err != nil && !interrupted {
			if words := in.output.lastWords(); words != "" {
				err = fmt.Errorf("%w: %s", err, words)
			}
		}
		in.output.flush()
	}()
	return enter()
}

func (in *instance) maxElements() int {
	return int(min(in.sandbox.opts.MaxMemory, 1<<32) / elementBytes)
}

func (in *instance) close() {
	in.stop(errClosed)
	if in.guest != nil {
		_ = in.guest.Close(context.Background()) // It only frees memory.
	}
}

func recycle(buf []byte) []byte {
	if cap(buf) > keepBytes {
		return nil
	}
	return buf[:0]
}
