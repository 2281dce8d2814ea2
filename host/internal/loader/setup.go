package loader

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/library"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/oci"
	"github.com/holdfast/holdfast/internal/pluginentry"
)

// A setup is a config with all that it points to read in. Loading a plugin
// builds on the setup as it was read, and not on what the files have become.
type setup struct {
	cfg     config.Config
	secrets map[string]string
	// tokens gives the caller for each token's value.
	tokens map[string]api.Caller
	// modules has the module of each entry that names a file or a registry.
	modules map[entry]*library.Module
}

// An entry is one of the config's providers or adapters.
type entry struct {
	kind abi.Kind
	name string
}

// String gives the entry's key in the config.
func (e entry) String() string { return string(e.kind) + "s." + e.name }

// entries yields the providers and adapters in a fixed order, so that errors come in one too.
func entries(cfg config.Config) iter.Seq2[entry, config.Plugin] {
	return func(yield func(entry, config.Plugin) bool) {
		for _, name := range slices.Sorted(maps.Keys(cfg.Providers)) {
			if !yield(entry{abi.KindProvider, name}, cfg.Providers[name].Plugin) {
				return
			}
		}
		for _, name := range slices.Sorted(maps.Keys(cfg.Adapters)) {
			if !yield(entry{abi.KindAdapter, name}, cfg.Adapters[name].Plugin) {
				return
			}
		}
	}
}

func (s *setup) holds() []*library.Module { return slices.Collect(maps.Values(s.modules)) }

// prepare leaves the caller with the setup's holds.
func (l *Loader) prepare(ctx context.Context, cfg config.Config) (*setup, error) {
	s := &setup{cfg: cfg, secrets: map[string]string{}, tokens: map[string]api.Caller{}, modules: map[entry]*library.Module{}}
	err := l.readSecrets(s)
	// Whatever was read is masked from here on, even if the rest fails.
	l.secrets.Add(slices.AppendSeq(slices.Collect(maps.Values(s.secrets)), maps.Keys(s.tokens))...)
	if err != nil {
		return nil, err
	}
	for e, p := range entries(cfg) {
		if !pluginentry.IsModule(p.Source) {
			continue
		}
		module, err := l.fetch(ctx, cfg, p)
		if err != nil {
			release(s.holds())
			return nil, fmt.Errorf("%v: %w", e, err)
		}
		s.modules[e] = module
	}
	return s, nil
}

func (l *Loader) readSecrets(s *setup) error {
	checkLength := func(key, value string) {
		if len(value) < redact.MinLength {
			l.log.Warn(fmt.Sprintf("%s is under %d bytes, so it is used but not masked", key, redact.MinLength))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.cfg.Secrets)) {
		if s.cfg.Secrets[name].Vault {
			continue
		}
		value, err := s.cfg.Secrets[name].Read()
		if err != nil {
			return fmt.Errorf("secrets.%s: %w", name, err)
		}
		s.secrets[name] = value
		checkLength("secrets."+name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(s.cfg.Tokens)) {
		token := s.cfg.Tokens[name]
		value, err := token.Read()
		// A token that is not at hand lets nobody in, which harms no command that serves nobody.
		if value = strings.TrimSpace(value); err != nil || value == "" {
			continue
		}
		if other, taken := s.tokens[value]; taken {
			return fmt.Errorf("tokens.%s and tokens.%s have the same value; give each its own", other.Subject, name)
		}
		s.tokens[value] = api.Caller{Tenant: token.Tenant, Subject: name, Role: api.Role(token.Role), ByToken: true}
		checkLength("tokens."+name, value)
	}
	return nil
}

// fetch holds the module in a file or a registry. Its pin is checked before any of it is compiled.
func (l *Loader) fetch(ctx context.Context, cfg config.Config, p config.Plugin) (*library.Module, error) {
	limit := int64(cfg.Limits.PluginFile)
	var wasm []byte
	var err error
	if pluginentry.IsFile(p.Source) {
		wasm, err = readAtMost(p.Source, limit+1)
	} else {
		wasm, err = oci.Pull(ctx, p.Source, oci.Options{CacheDir: cfg.CacheDir, MaxSize: limit, SHA256: p.SHA256})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the plugin: %w", err)
	}
	// A file that is too large was not read whole, and the sandbox says so.
	if int64(len(wasm)) <= limit {
		if err := checkPin(wasm, p.SHA256); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Source, err)
		}
	}
	return l.library.Add(ctx, p.Source, wasm)
}

func checkPin(wasm []byte, pin string) error {
	if pin == "" {
		return nil
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(wasm)); !strings.EqualFold(sum, strings.TrimPrefix(pin, "sha256:")) {
		return fmt.Errorf("its sha256 is %s, and the pin is %s; get the right file, or change the pin if you trust this one", sum, pin)
	}
	return nil
}

func readAtMost(path string, size int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, size))
}

func (l *Loader) configOf(p config.Plugin) (string, error) {
	text, err := pluginentry.ConfigJSON(p.Config)
	if err == nil && l.secrets.Redactor().Contains([]byte(text)) {
		err = errors.New("its config holds a secret, which a plugin must not see; a provider gets one by secret = NAME")
	}
	return text, err
}
