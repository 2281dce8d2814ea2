package target

// A watchdog does nothing on Windows, which has no shell to rely on for one.
type watchdog struct{}

func startWatchdog(*Target) (*watchdog, error) { return &watchdog{}, nil }

func (*watchdog) watch(int) {}
func (*watchdog) forget()   {}
func (*watchdog) dismiss()  {}
