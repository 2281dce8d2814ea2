package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/oci"
)

const pluginsPath = "/v1/plugins"

func newPluginInspectCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Print what a Wasm file holds, and its digest",
		Args:  arguments("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := s.load()
			if err != nil {
				return err
			}
			wasm, err := readModule(cmd.Context(), cfg, args[0], "")
			if err != nil {
				return err
			}
			plugins, err := host.Inspect(cmd.Context(), cfg, args[0], wasm)
			if err != nil {
				return err
			}
			if s.json {
				return printJSON(cmd.OutOrStdout(), api.PluginList{Plugins: plugins})
			}
			var text strings.Builder
			fmt.Fprintf(&text, "%s, %d bytes\n", plugins[0].Digest, len(wasm))
			for _, p := range plugins {
				fmt.Fprintf(&text, "\n%s %s %s\n", brief(p.Kind), brief(p.Name), brief(p.Version))
				if len(p.Features) > 0 {
					fmt.Fprintf(&text, "  features: %s\n", brief(strings.Join(p.Features, ", ")))
				}
				if len(p.Capabilities) > 0 {
					fmt.Fprintf(&text, "  wants: %s\n", brief(strings.Join(p.Capabilities, ", ")))
				}
				if p.ConfigSchema != "" {
					fmt.Fprintf(&text, "  config: %s\n", strings.ReplaceAll(printable(p.ConfigSchema), "\n", "\n  "))
				}
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text.String())
			return err
		},
	}
	s.addJSONFlag(cmd)
	return cmd
}

func newPluginListCommand(s *settings) *cobra.Command {
	return pluginCommand(s, &cobra.Command{Use: "list", Short: "List the host's plugins, and what each serves", Args: arguments()},
		func(ctx context.Context, l *link, _ []string) ([]api.Plugin, error) {
			return l.plugins(ctx, get(pluginsPath))
		})
}

func newPluginLoadCommand(s *settings) *cobra.Command {
	var pin string
	cmd := pluginCommand(s, &cobra.Command{
		Use:   "load FILE",
		Short: "Load or replace adapters and providers, while the host runs",
		Long: `Load the adapters and providers in FILE, which may be an oci:// reference. They stay
loaded across restarts. If the load fails, nothing changes.

Each takes the place of any plugin of its kind and name; unfinished runs end on the
version that they began with. If the config uses no such plugin, a provider is
served as an agent of its own name, and an adapter at /NAME/AGENT.`,
		Args:    arguments("FILE"),
		PreRunE: refuseEmptyPin,
	}, func(ctx context.Context, l *link, args []string) ([]api.Plugin, error) {
		wasm, err := readModule(ctx, l.cfg, args[0], pin)
		if err != nil {
			return nil, err
		}
		return l.plugins(ctx, post(pluginsPath+"?sha256="+url.QueryEscape(pin), wasmBody(wasm)))
	})
	cmd.Flags().StringVar(&pin, "sha256", "", "refuse a file whose sha256 is not `HEX`")
	return cmd
}

func newPluginUnloadCommand(s *settings) *cobra.Command {
	var kind string
	cmd := pluginCommand(s, &cobra.Command{
		Use: "unload NAME", Short: "Undo a load, so that whatever it replaced serves again", Args: arguments("NAME"),
	}, func(ctx context.Context, l *link, args []string) ([]api.Plugin, error) {
		all, err := l.plugins(ctx, get(pluginsPath))
		if err != nil {
			return nil, err
		}
		named := slices.DeleteFunc(all, func(p api.Plugin) bool {
			return p.Source != api.SourceLoaded || p.Name != args[0] || kind != "" && p.Kind != kind
		})
		switch {
		case len(named) == 0:
			return nil, fmt.Errorf("no plugin named %q was loaded; see `holdfast plugin list`", args[0])
		case len(named) > 1:
			return nil, fmt.Errorf("both an adapter and a provider are named %q; choose one with --kind", args[0])
		}
		return l.plugins(ctx, request{method: http.MethodDelete, path: pluginsPath + "/" + segment(named[0].Kind) + "/" + segment(named[0].Name)})
	})
	cmd.Flags().StringVar(&kind, "kind", "", "\"adapter\" or \"provider\", if there is one of each `KIND` with the name")
	return cmd
}

// pluginCommand completes a command that acts on a host and prints plugins.
func pluginCommand(s *settings, cmd *cobra.Command, do func(context.Context, *link, []string) ([]api.Plugin, error)) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return reportFrom(cmd, s, func(l *link) (list api.PluginList, err error) {
			list.Plugins, err = do(cmd.Context(), l, args)
			return list, err
		}, printPlugins)
	}
	s.addHostFlags(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

func (l *link) plugins(ctx context.Context, r request) ([]api.Plugin, error) {
	var list api.PluginList
	err := l.call(ctx, r, &list)
	return list.Plugins, err
}

func printPlugins(out io.Writer, list api.PluginList) error {
	rows := []string{"KIND\tNAME\tVERSION\tDIGEST\tSOURCE\tSERVES"}
	for _, p := range list.Plugins {
		serves := strings.Join(p.Serves, ", ")
		switch {
		case p.Error != "":
			serves = "will not load: " + brief(p.Error)
		case serves == "" && p.Source == api.SourceLoaded:
			serves = fmt.Sprintf("nothing, until the config has plugin = %q", p.Name)
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%.12s\t%s\t%s", brief(p.Kind), brief(p.Name), brief(p.Version), strings.TrimPrefix(p.Digest, "sha256:"), brief(p.Source), serves))
	}
	return printTable(out, rows, "")
}

// readModule reads a file or pulls an oci:// reference, within limits.plugin_file.
func readModule(ctx context.Context, cfg config.Config, source, pin string) ([]byte, error) {
	limit := cfg.Limits.PluginFile
	if strings.HasPrefix(source, "oci://") {
		return oci.Pull(ctx, source, oci.Options{CacheDir: cfg.CacheDir, MaxSize: int64(limit), SHA256: pin})
	}
	switch info, err := os.Stat(source); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file; name the .wasm file, which `holdfast plugin build` writes as plugin.wasm", source)
	case config.Size(info.Size()) > limit:
		return nil, fmt.Errorf("%s is larger than %v (limits.plugin_file)", source, limit)
	}
	return os.ReadFile(source)
}

func refuseEmptyPin(cmd *cobra.Command, _ []string) error { return notEmpty(cmd, "sha256") }
