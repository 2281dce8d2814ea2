package main

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
)

//go:embed init.toml
var starterConfig []byte

func newInitCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a commented config to start from",
		Args:  arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			path := cmp.Or(s.configFile, defaultConfigFile)
			f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists, and was left as it is; name another file with --config", path)
			} else if err != nil {
				return err
			}
			_, err = f.Write(starterConfig)
			if err := errors.Join(err, f.Close()); err != nil {
				return errors.Join(err, os.Remove(path))
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Check it with `holdfast doctor`, and try `holdfast run hello`.\n", path)
			return nil
		},
	}
}
