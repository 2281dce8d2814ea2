package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/oci"
)

// A transfer is what push and pull print.
type transfer struct {
	Ref    string `json:"ref"`
	File   string `json:"file"`
	SHA256 string `json:"sha256"`
	Size   int    `json:"size"`
}

func newTransfer(ref, file string, wasm []byte) transfer {
	return transfer{Ref: ref, File: file, SHA256: fmt.Sprintf("%x", sha256.Sum256(wasm)), Size: len(wasm)}
}

func newPluginPushCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push FILE REF",
		Short: "Publish a plugin to an OCI registry",
		Long: `Publish a plugin under a tag, with the credentials that "docker login" saved.
It prints the lines that pin a config to exactly these bytes.`,
		Example: "  holdfast plugin push shout.wasm oci://registry.example.com/team/shout:1.0.0",
		Args:    arguments("FILE", "REF"),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, ref := args[0], args[1]
			opts, err := s.registryOptions()
			if err != nil {
				return err
			}
			wasm, err := readHead(file, opts.MaxSize+1)
			if err != nil {
				return fmt.Errorf("cannot read the plugin: %w", err)
			}
			pinned, err := oci.Push(cmd.Context(), ref, wasm, opts)
			if err != nil {
				return transferError(err)
			}
			t := newTransfer(pinned, file, wasm)
			if s.json {
				return printJSON(cmd.OutOrStdout(), t)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Pushed %s to %s. To pin it in a config:\n\nplugin = %q\nsha256 = %q\n", file, ref, t.Ref, t.SHA256)
			return err
		},
	}
	s.addJSONFlag(cmd)
	return cmd
}

func newPluginPullCommand(s *settings) *cobra.Command {
	var output, pin string
	cmd := &cobra.Command{
		Use:   "pull REF",
		Short: "Fetch a plugin from an OCI registry",
		Long: `Fetch a plugin and check its digests. The file is written whole or not at all.
The plugin is cached too, so that a host whose config pins it needs no registry.`,
		Example: "  holdfast plugin pull oci://registry.example.com/team/shout:1.0.0",
		Args:    arguments("REF"),
		PreRunE: refuseEmptyPin,
		RunE: func(cmd *cobra.Command, args []string) error {
			ref := args[0]
			opts, err := s.registryOptions()
			if err != nil {
				return err
			}
			opts.SHA256 = pin
			wasm, err := oci.Pull(cmd.Context(), ref, opts)
			if err != nil {
				return transferError(err)
			}
			if output == "" {
				if output, err = pulledName(ref, wasm); err != nil {
					return err
				}
			}
			if err := writeWhole(output, wasm); err != nil {
				return fmt.Errorf("cannot write %s: %w", output, err)
			}
			t := newTransfer(ref, output, wasm)
			if s.json {
				return printJSON(cmd.OutOrStdout(), t)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Pulled %s to %s.\n\nsha256 = %q\n", ref, output, t.SHA256)
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write this `FILE` (default: the repository's name, with .wasm)")
	cmd.Flags().StringVar(&pin, "sha256", "", "refuse a module whose hash is not `HEX`")
	s.addJSONFlag(cmd)
	return cmd
}

func (s *settings) registryOptions() (oci.Options, error) {
	cfg, err := s.load()
	return oci.Options{CacheDir: cfg.CacheDir, MaxSize: int64(cfg.Limits.PluginFile)}, err
}

// transferError tells a transfer that failed from a command that was mistyped.
func transferError(err error) error {
	if errors.Is(err, oci.ErrMalformed) {
		return err
	}
	return exitError{exitFailed, err}
}

// pulledName names a file after the repository. Nobody asked for that name, so
// it must not cost them a file.
func pulledName(ref string, wasm []byte) (string, error) {
	name := path.Base(ref)
	name = strings.TrimSuffix(name[:strings.IndexAny(name+":", ":@")], ".wasm") + ".wasm"
	old, err := readHead(name, int64(len(wasm))+1)
	if errors.Is(err, fs.ErrNotExist) || bytes.Equal(old, wasm) {
		return name, nil
	}
	return "", fmt.Errorf("%s is in the way; to replace it, pass -o %[1]s", name)
}

// readHead reads a file, up to size bytes.
func readHead(file string, size int64) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, size))
}

// writeWhole leaves a file with the new contents, or as it was.
func writeWhole(file string, contents []byte) error {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	f, err := os.CreateTemp(filepath.Dir(file), ".holdfast-pull-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(contents)
	if err := errors.Join(err, f.Chmod(0o644), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), file)
}
