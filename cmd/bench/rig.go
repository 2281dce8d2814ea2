package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// patience bounds each wait for something that should take seconds.
const patience = 3 * time.Minute

// A rig owns the directory and the servers of one measurement.
type rig struct {
	*options
	dir       string
	cache     string // of compiled plugins, shared by all rigs
	processes []*process
	stops     []func()
}

// withRig calls measure with an empty rig, and then takes that down.
func (b *bench) withRig(measure func(*rig) error) error {
	r := &rig{options: &b.options, dir: filepath.Join(b.scratch, "rig"), cache: filepath.Join(b.scratch, "cache")}
	if err := os.Mkdir(r.dir, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(r.dir)
	if err := os.Chmod(r.dir, 0o711); err != nil {
		return err
	}
	defer func() {
		for _, stop := range slices.Backward(r.stops) {
			stop()
		}
	}()
	return measure(r)
}

func (r *rig) onStop(stop func()) { r.stops = append(r.stops, stop) }

// serve serves in this process, and returns the URL.
func (r *rig) serve(server *http.Server) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go server.Serve(listener) //nolint:errcheck // Its clients report any failure.
	r.onStop(func() { server.Close() })
	return "http://" + listener.Addr().String(), nil
}

// A process is a server that a rig started.
type process struct {
	cmd     *exec.Cmd
	account string // the measure that its CPU time counts under
	log     string
	exited  chan struct{}
}

// start starts a server with only the given environment, so that the user's tunes nothing.
func (r *rig) start(account string, cmd *exec.Cmd, env ...string) (*process, error) {
	output, err := os.CreateTemp(r.dir, "log")
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr, cmd.Env = output, output, append([]string{}, env...)
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, account: account, log: output.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The status is in cmd.ProcessState.
		close(p.exited)
	}()
	r.processes = append(r.processes, p)
	r.onStop(p.stop)
	return p, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// stop may be called again. A signal fails only if the process has gone.
func (p *process) stop() {
	_ = p.cmd.Process.Signal(os.Interrupt)
	select {
	case <-p.exited:
	case <-time.After(20 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// await tries until try succeeds, or the process exits.
func (p *process) await(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(5 * time.Millisecond):
			continue
		case <-p.exited:
		case <-ctx.Done():
		}
		output, _ := os.ReadFile(p.log)
		return fmt.Errorf("%s did not get ready: %w\n%s", filepath.Base(p.cmd.Path), err, output[max(0, len(output)-2000):])
	}
}

// freeAddresses returns n different loopback addresses that nobody listens on.
func freeAddresses(n int) ([]string, error) {
	var addresses []string
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}
