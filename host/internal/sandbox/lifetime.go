package sandbox

import "errors"

var errUnloaded = errors.New("its module has been unloaded")

// users is what keeps a program alive.
type users struct {
	handles, calls int
	// pools are those that may hold its instances.
	pools map[*pool]bool
}

// Close gives up the handle, and does not wait. Once every handle on the same
// bytes is closed, new calls to their plugins fail, and the instances and
// compiled code are freed as soon as the calls in progress have finished.
// Closing a handle again does nothing.
func (m *Module) Close() {
	s, prog := m.sandbox, m.program
	s.mu.Lock()
	if m.closed || s.closed {
		s.mu.Unlock()
		return
	}
	m.closed = true
	if prog.handles--; prog.handles == 0 {
		delete(s.programs, prog.digest)
	}
	s.working.Add(1)
	s.unlockAndLeave(prog)
}

// add records a new program, with one handle.
func (s *Sandbox) add(prog *program) {
	s.mu.Lock()
	defer s.mu.Unlock()
	prog.users = users{handles: 1, pools: make(map[*pool]bool)}
	s.programs[prog.digest] = prog
}

// reopen counts another handle on a loaded program, or returns nil.
func (s *Sandbox) reopen(digest string) *program {
	s.mu.Lock()
	defer s.mu.Unlock()
	prog := s.programs[digest]
	if prog != nil {
		prog.handles++
	}
	return prog
}

// beginCall keeps the sandbox and the plugin's program until endCall.
func (s *Sandbox) beginCall(p *Plugin) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	prog := p.module.program
	switch {
	case s.closed:
		return errClosed
	case prog.handles == 0:
		return errUnloaded
	}
	s.working.Add(1)
	prog.calls++
	prog.pools[p.pool] = true
	return nil
}

func (s *Sandbox) endCall(p *Plugin) {
	s.mu.Lock()
	p.module.program.calls--
	s.unlockAndLeave(p.module.program)
}

// unlockAndLeave ends one piece of work, and frees the program if it was the last user.
func (s *Sandbox) unlockAndLeave(prog *program) {
	defer s.working.Done()
	last := prog.handles == 0 && prog.calls == 0
	s.mu.Unlock()
	if last {
		s.free(prog)
	}
}

// free needs a program that has no calls and can get no more.
func (s *Sandbox) free(prog *program) {
	for p := range prog.pools {
		p.drain(prog)
	}
	prog.close()
}
