package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"lancegate/internal/console"
	"lancegate/internal/load"
)

func loadCommand() *cobra.Command {
	var (
		options load.Options
		footer  int
	)
	limits := defaultResources
	command := &cobra.Command{
		Use:   "load LAKE TABLE FILE...",
		Short: "Create a table from files, or append them to one",
		Long: "Load CSV, TSV, JSON Lines, Parquet, .npy or .fvecs files, plain or in gzip or zstd, in one commit. The file - is standard input.\n" +
			"A new table gets the types that hold every value. An existing table's columns are matched by name.\n" +
			"Where a file could mean two things, the error names the flag that settles it.",
		Example: "  lancegate load lake items items.parquet\n  lancegate load lake sales 2024-*.csv.gz --date-order dmy --null n/a",
		Args:    cobra.MinimumNArgs(3),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, progress := command.Context(), &progressLine{out: command.ErrOrStderr()}
			if file, ok := progress.out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
				options.Progress = progress.show
			}
			if options.Stdin = command.InOrStdin(); footer != -1 {
				options.Footer = &footer
			}
			return withConsole(ctx, args[0], limits, console.Streams{Out: command.OutOrStdout(), Err: progress}, func(c *console.Console) error {
				result, err := load.Run(ctx, c, args[1], args[2:], options)
				if progress.erase(); err != nil {
					return described(err, "")
				}
				_, _ = fmt.Fprintln(command.OutOrStdout(), result) // the rows are committed, so a job must not see a failure
				return nil
			})
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&options.Types, "type", nil, "`column=type` for a new table, as in zip=text or 'v=vector(3)'; may be repeated")
	flags.StringArrayVar(&options.Ignored, "ignore", nil, "`column` to leave out; may be repeated")
	flags.StringArrayVar(&options.Nulls, "null", nil, "`text` that means no value, such as NA; may be repeated")
	flags.StringVar(&options.Decimal, "decimal", "", "decimal `mark`: point or comma")
	flags.StringVar(&options.DateOrder, "date-order", "", "`order` in dates such as 01/02/2024: dmy or mdy")
	flags.StringVar(&options.TimeZone, "time-zone", "", "`zone` of the times that name none, such as Europe/Berlin")
	flags.BoolVar(&options.Round, "round", false, "let values lose the digits that their column cannot hold")
	flags.StringVar(&options.Format, "file-format", "", "csv, tsv, jsonl, parquet, npy or fvecs (default by content and name)")
	flags.StringVar(&options.Encoding, "encoding", "", "encoding of text with no byte order mark, such as windows-1252 (default UTF-8)")
	flags.StringVar(&options.Delimiter, "delimiter", "", "`character` between fields, or tab, or none (default found among , ; | and tab)")
	flags.BoolVar(&options.NoQuotes, "no-quotes", false, "read double quotes as ordinary characters")
	flags.BoolVar(&options.NoHeader, "no-header", false, "there are no column names; fields fill the table's columns in order")
	flags.IntVar(&options.HeaderLine, "header-line", 0, "`line` that holds the column names, from 1")
	flags.IntVar(&options.DataLine, "data-line", 0, "`line` on which the data starts, from 1")
	flags.IntVar(&footer, "footer", -1, "number of `rows` at the end to leave out; with -1, a row of totals is an error")
	flags.StringVar(&options.TempFolder, "temp-dir", "", "folder for copies of pipes and of compressed Parquet files (default the system's)")
	limits.s3.define(command.Flags())
	limits.catalog.define(command.Flags())
	return command
}

// progressLine keeps one line of a terminal up to date. What is written to it takes that line's place.
type progressLine struct {
	out       io.Writer
	shown     time.Time
	isVisible bool
}

func (p *progressLine) show(stage string, done, total int64) {
	const interval = 100 * time.Millisecond
	if time.Since(p.shown) >= interval && total > 0 {
		p.shown, p.isVisible = time.Now(), true
		_, _ = fmt.Fprintf(p.out, "\r%s: %d%% of %s\x1b[K", stage, 100*done/total, humanize.Bytes(uint64(total)))
	}
}

func (p *progressLine) erase() {
	if p.isVisible {
		_, _ = io.WriteString(p.out, "\r\x1b[K")
	}
	p.isVisible = false
}

func (p *progressLine) Write(text []byte) (int, error) {
	p.erase()
	return p.out.Write(text)
}
