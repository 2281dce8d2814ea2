package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

func newSecretCommand(s *settings) *cobra.Command {
	return s.newHostGroup("secret", "Keep a tenant's credentials in its vault",
		newSecretSetCommand(s), newSecretListCommand(s), newSecretDeleteCommand(s), newRotateCommand(s), newShredCommand(s))
}

// secretFlags pick one secret of a name.
type secretFlags struct {
	subject   string
	ifVersion int
}

func (f *secretFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.subject, "subject", "", "that of one `SUBJECT`, such as a token's name, and not the tenant's")
	cmd.Flags().IntVar(&f.ifVersion, "if-version", 0, "only if its version is `N`, or with 0 if it has no value")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return notEmpty(cmd, "subject") }
}

func (f *secretFlags) request(cmd *cobra.Command, method, name string, body any) request {
	query := url.Values{}
	if f.subject != "" {
		query.Set("subject", f.subject)
	}
	if cmd.Flag("if-version").Changed {
		query.Set("if_version", strconv.Itoa(f.ifVersion))
	}
	return request{method: method, path: "/v1/secrets/" + segment(name) + "?" + query.Encode(), body: body}
}

func newSecretSetCommand(s *settings) *cobra.Command {
	var flags secretFlags
	var fields bool
	cmd := &cobra.Command{
		Use:     "set NAME",
		Short:   "Set a secret, to a value from standard input",
		Example: "  holdfast secret set model_key --tenant acme < key.txt",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("secret set takes only a NAME; the value comes from standard input, where no shell history keeps it")
			}
			return arguments("NAME")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			value, err := readSecret(cmd.Context(), cmd.InOrStdin(), cmd.ErrOrStderr(), fields)
			if err != nil {
				return err
			}
			return report(cmd, s, flags.request(cmd, http.MethodPut, args[0], value), printSecret)
		},
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&fields, "fields", false, "read a JSON object of several named values")
	return cmd
}

func newSecretDeleteCommand(s *settings) *cobra.Command {
	var flags secretFlags
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Withdraw a secret",
		Args:  arguments("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, s, flags.request(cmd, http.MethodDelete, args[0], nil), printSecret)
		},
	}
	flags.add(cmd)
	return cmd
}

func newSecretListCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the secrets, without their values",
		Args:  arguments(),
		RunE:  func(cmd *cobra.Command, _ []string) error { return report(cmd, s, get("/v1/secrets"), printVault) },
	}
}

func newRotateCommand(s *settings) *cobra.Command {
	var body api.NewRotation
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Put the tenant's secrets, or with --root all keys, under a new key",
		Args:  arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := notEmpty(cmd, "id"); err != nil {
				return err
			}
			r := post("/v1/secrets/rotate", body)
			r.header = http.Header{"Idempotency-Key": {cmp.Or(body.ID, rand.Text())}}
			return report(cmd, s, r, printRotation)
		},
	}
	cmd.Flags().BoolVar(&body.Root, "root", false, "rotate the root key; backups from before then need the old one")
	cmd.Flags().StringVar(&body.ID, "id", "", "rotate only once for this `ID`, and print the same receipt again")
	return cmd
}

func newShredCommand(s *settings) *cobra.Command {
	var body struct {
		Tenant string `json:"tenant"`
		Reason string `json:"reason"`
	}
	var yes bool
	cmd := &cobra.Command{
		Use:   "shred [TENANT]",
		Short: "Destroy a tenant's vault for good",
		Long: `Destroy a tenant's secrets and its key. Its vault takes no more, even if an old
ledger is put back. There is no undo. With --url, TENANT must be the token's.`,
		Args: optionalArgument("TENANT"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0:
				body.Tenant = args[0]
			case s.url != "":
				return errors.New("with --url, name the token's TENANT")
			default:
				body.Tenant = cmp.Or(s.tenant, defaultTenant)
			}
			if s.url == "" {
				s.tenant = cmp.Or(s.tenant, body.Tenant)
			}
			question := fmt.Sprintf("Shredding the vault of tenant %q cannot be undone. Type the tenant's name to go on: ", body.Tenant)
			if !yes && !confirmed(cmd, question, body.Tenant) {
				return errors.New("nothing was shredded, as the name was not typed again; in a script, pass --yes")
			}
			return report(cmd, s, post("/v1/secrets/shred", body), printVault)
		},
	}
	cmd.Flags().StringVar(&body.Reason, "reason", "", "record this `TEXT` with the shred")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask first")
	return cmd
}

func printSecret(out io.Writer, secret api.Secret) error {
	return printVault(out, api.Vault{Secrets: []api.Secret{secret}})
}

func printVault(out io.Writer, vault api.Vault) error {
	if vault.Shred != nil {
		_, err := fmt.Fprintf(out, "the vault is shredded, since %s\n", localTime(vault.Shred.At))
		return err
	}
	rows := []string{"NAME\tSUBJECT\tVERSION\tUPDATED\tVALUE"}
	for _, secret := range vault.Secrets {
		var shown []string
		for _, field := range secret.Fields {
			shown = append(shown, strings.TrimPrefix(field.Name+"=…"+oneLine(field.Last4), api.DefaultField+"="))
		}
		value := cmp.Or(oneLine(secret.Error), strings.Join(shown, " "), "deleted")
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%s\t%s", secret.Name, cmp.Or(brief(secret.Subject), "-"), secret.Version, localTime(secret.UpdatedAt), value))
	}
	return printTable(out, rows, "")
}

func printRotation(out io.Writer, r api.Rotation) error {
	text := fmt.Sprintf("the tenant's key is at generation %d; secrets verified: %d", r.Generation, r.Verified)
	if r.Root {
		text = fmt.Sprintf("the root key is new; tenants' keys verified: %d", r.Verified)
	}
	_, err := fmt.Fprintln(out, joinGiven([]string{"rotation " + oneLine(r.ID) + ", " + localTime(r.FinishedAt) + ": " + text, oneLine(r.Advice)}, "\n"))
	return err
}
