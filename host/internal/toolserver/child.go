package toolserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

const (
	// How long a child gets to end after its input closes, and again after SIGTERM.
	exitTime = time.Second
	// How long its standard error is read after its end, should a stray process hold it open.
	drainTime = 200 * time.Millisecond
)

// A child is a server's process, with all that it starts.
type child struct {
	stdin, stdout *os.File
	family        *family
	exited        chan struct{} // the process has ended
	gone          chan struct{} // and so has its family, and its pipes are closed
	stopping      sync.Once
}

// startChild runs the command, and calls ended when the process has ended.
func startChild(opts *Options, ended func(error)) (_ *child, err error) {
	// The pipes are ours, since those of exec.Cmd close before the last line is read.
	var readers, writers [3]*os.File
	closeAll := func(files ...*os.File) {
		for _, f := range files {
			_ = f.Close() // harmless for one that is nil or closed
		}
	}
	defer func() {
		closeAll(readers[0], writers[1], writers[2])
		if err != nil {
			closeAll(writers[0], readers[1], readers[2])
		}
	}()
	for i := range readers {
		if readers[i], writers[i], err = os.Pipe(); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(opts.Command[0], opts.Command[1:]...)
	cmd.Dir = opts.Dir
	cmd.Env = append([]string{}, opts.Env...) // nil would inherit
	cmd.Stdin, cmd.Stdout, cmd.Stderr = readers[0], writers[1], writers[2]

	c := &child{stdin: writers[0], stdout: readers[1], exited: make(chan struct{}), gone: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var err error
		c.family, err = startFamily(cmd)
		if started <- err; err != nil {
			return
		}
		var logging sync.WaitGroup
		logging.Go(func() { logLines(readers[2], opts.Logger, opts.Secrets) })

		_ = cmd.Wait() // ProcessState says more
		ended(fmt.Errorf("its process ended (%v)", cmd.ProcessState))
		close(c.exited)
		c.family.end()
		// What it wrote last may be an answer, so its output is not closed at once.
		time.AfterFunc(exitTime, func() { closeAll(c.stdout) })
		late := time.AfterFunc(drainTime, func() { closeAll(readers[2]) })
		logging.Wait()
		late.Stop()
		closeAll(c.stdin, readers[2])
		close(c.gone)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return c, nil
}

// stop ends the child as MCP prescribes: by closing its input, then by SIGTERM,
// then by force. The end of grace cuts the waits short.
func (c *child) stop(grace context.Context) {
	c.stopping.Do(func() {
		exits := func() bool {
			select {
			case <-c.exited:
				return true
			case <-grace.Done():
			case <-time.After(exitTime):
			}
			return false
		}
		c.family.remember()
		_ = c.stdin.Close()
		if !exits() {
			c.family.terminate()
			if !exits() {
				c.family.remember()
				c.family.kill()
			}
		}
		<-c.gone
		_ = c.stdout.Close()
	})
}
