package main

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lancegate/internal/console"
	"lancegate/internal/sqlerr"
)

func sqlCommand() *cobra.Command {
	var (
		path   string
		format = console.Table
		limits = defaultResources
	)
	command := &cobra.Command{
		Use:   "sql LAKE ['STATEMENTS']",
		Short: "Run SQL on a lake, with no server",
		Long: "Run SQL statements, given as an argument, with --file or on standard input. Unless they hold BEGIN and COMMIT,\n" +
			"they are one transaction. The first error rolls it back and ends the run with status 1.",
		Example: "  lancegate sql lake 'SELECT count(*) FROM items'\n  lancegate sql lake --file nightly.sql\n" +
			"  lancegate sql lake 'COPY items FROM STDIN (FORMAT csv)' < items.csv",
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx := command.Context()
			streams := console.Streams{In: command.InOrStdin(), Out: command.OutOrStdout(), Err: command.ErrOrStderr()}
			var statements string
			switch {
			case len(args) == 2 && path != "":
				return errors.New("give the statements as an argument or with --file, not both")
			case len(args) == 2 && args[1] != "-":
				statements = args[1]
			case path != "" && path != "-":
				statements, err = readScriptFile(ctx, path)
			default:
				statements, err = readScript(ctx, streams.In)
				streams.In = nil
			}
			if err != nil {
				return err
			}
			return withConsole(ctx, args[0], limits, streams, func(c *console.Console) error {
				return described(c.Run(ctx, statements, format), statements)
			})
		},
	}
	command.Flags().StringVarP(&path, "file", "f", "", "file that holds the statements")
	command.Flags().Var(&format, "format", "how results are printed: table, csv or jsonl")
	limits.define(command.Flags())
	return command
}

func withConsole(ctx context.Context, lake string, limits resources, streams console.Streams, work func(*console.Console) error) error {
	sessions, err := openLake(ctx, lake, limits)
	if err != nil {
		return err
	}
	defer sessions.Close()
	c, err := console.Open(sessions, streams)
	if err != nil {
		return err
	}
	defer c.Close(ctx)
	return work(c)
}

// report is an error's full text, which main prints as it is.
type report string

func (r report) Error() string { return string(r) }

func described(err error, statements string) error {
	if err == nil {
		return nil
	}
	return report(strings.TrimSuffix(console.Describe("ERROR", sqlerr.From(err), statements), "\n"))
}

func readScriptFile(ctx context.Context, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // it was only read
	return readScript(ctx, file)
}

// readScript heeds a byte order mark, and gives up on a silent input when ctx ends.
func readScript(ctx context.Context, input io.Reader) (string, error) {
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = io.ReadAll(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
		done <- err
	}()
	select {
	case err := <-done:
		return string(text), err
	case <-ctx.Done():
		return "", described(ctx.Err(), "")
	}
}
