package loader

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/library"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/internal/pluginentry"
)

// Render loads one adapter, and no other part of the config, to have it write files.
func Render(ctx context.Context, cfg config.Config, p config.Plugin, bindings []abi.Binding) ([]abi.ClientFile, error) {
	l := &Loader{secrets: redact.NewSource(readableSecrets(cfg)...)}
	// A plugin must not see a secret, and could write it in a form that CheckFiles would miss.
	for _, b := range bindings {
		if l.secrets.Redactor().Contains(fmt.Append(nil, b)) {
			return nil, fmt.Errorf("the description or address of agent %s has one of the config's secrets in it; take that out", b.Agent.Name)
		}
	}
	box, err := NewSandbox(ctx, cfg, l.secrets, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer box.Close(ctx)
	l.library = library.New(box)

	var module *library.Module
	name := p.Source
	if pluginentry.IsModule(p.Source) {
		module, err = l.fetch(ctx, cfg, p)
		name = p.Name
	} else {
		module, err = l.library.AddStock(ctx)
	}
	if err != nil {
		return nil, err
	}
	code, err := module.Code(ctx)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(code.Plugins(), func(info abi.PluginInfo) bool {
		return info.Kind == abi.KindAdapter && (name == "" || name == info.Name) && !slices.Contains(info.Features, abi.FeatureRender)
	}) {
		return nil, fmt.Errorf("adapter %s writes no files for its client", p.Source)
	}
	pluginConfig, err := l.configOf(p)
	if err != nil {
		return nil, err
	}
	reply, err := module.Plugin(abi.KindAdapter, name, pluginConfig).Call(ctx, "", &abi.Request{Op: abi.OpRender, Render: &abi.Render{Bindings: bindings}})
	if err != nil {
		return nil, err
	}
	if err := CheckFiles(reply.Render.Files, l.secrets.Redactor()); err != nil {
		return nil, fmt.Errorf("adapter %s %w", p.Source, err)
	}
	return reply.Render.Files, nil
}

// readableSecrets passes over those that are not at hand: no file can then get them either.
func readableSecrets(cfg config.Config) (values []string) {
	read := func(s config.Secret) {
		if value, err := s.Read(); err == nil {
			values = append(values, strings.TrimSpace(value))
		}
	}
	for _, s := range cfg.Secrets {
		read(s)
	}
	for _, t := range cfg.Tokens {
		read(t.Secret)
	}
	return values
}

// CheckFiles returns an error unless a host with these secrets would take these files from an adapter.
func CheckFiles(files []abi.ClientFile, secrets *redact.Redactor) error {
	seen := map[string]bool{}
	for _, f := range files {
		// Some file systems fold case.
		folded := strings.ToLower(f.Path)
		switch {
		case secrets.Contains([]byte(f.Path + "\n" + f.Comment + "\n" + f.Text)):
			return errors.New("would write one of the config's secrets to a file")
		case f.Path == "." || !fs.ValidPath(f.Path) || !filepath.IsLocal(f.Path) || strings.ContainsFunc(f.Path, func(r rune) bool { return r < ' ' || r == '\\' || r == ':' }):
			return fmt.Errorf("gave the path %q, which is not a plain one below the root", f.Path)
		case strings.ContainsFunc(f.Comment, unicode.IsControl):
			return fmt.Errorf("gave %s the comment %q, which is not plain text on one line", f.Path, f.Comment)
		case seen[folded]:
			return fmt.Errorf("gave the path %q twice", f.Path)
		}
		seen[folded] = true
	}
	return nil
}
