package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"lancegate/internal/catalog"
)

func tablesCommand() *cobra.Command {
	var (
		isDryRun bool
		limits   = defaultResources
	)
	draft := &cobra.Command{
		Use:   "draft LAKE",
		Short: "Write a definition for each table that a listing shows",
		Long: "Look for Lance, Hudi, Delta, Iceberg and Parquet tables at any depth below LAKE, and write a file in LAKE/_lakefs_tables for each.\n" +
			"A file that anyone has written or edited is never changed. The status is 1 if a table or a definition cannot be read.",
		Example: "  lancegate tables draft lake --dry-run\n  lancegate tables draft s3://repository/main",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			const cacheBytes = 256 << 20
			names, err := openCatalog(command.Context(), args[0], cacheBytes, limits)
			if err != nil {
				return err
			}
			reports, err := names.DraftDefinitions(command.Context(), isDryRun)
			if err != nil {
				return err
			}
			return printDrafted(command.OutOrStdout(), command.ErrOrStderr(), reports, isDryRun)
		},
	}
	draft.Flags().BoolVar(&isDryRun, "dry-run", false, "say what would be written, and write nothing")
	limits.s3.define(draft.Flags())
	limits.catalog.defineRoots(draft.Flags())
	command := &cobra.Command{
		Use: "tables", Short: "Work on a lake's definition files", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(draft)
	return command
}

func printDrafted(out, complaints io.Writer, reports []catalog.Drafted, isDryRun bool) error {
	var rows strings.Builder
	failures := 0
	for _, report := range reports {
		if report.Failure == nil {
			fmt.Fprintf(&rows, "%s\t%s\t%s\t%s\n", report.Outcome, printable(report.File), cmp.Or(report.Format, "-"), printable(report.Folder))
			continue
		} else if failures++; report.File == "" || !strings.Contains(report.Failure.Error(), report.File) {
			report.Failure = fmt.Errorf("folder %q: %w", report.Folder, report.Failure)
		}
		_, _ = fmt.Fprintln(complaints, "failed:", report.Failure)
	}
	if len(reports) == 0 {
		rows.WriteString("No table was found.\n")
	} else if isDryRun {
		rows.WriteString("This was a dry run, and nothing was written.\n")
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(columns, rows.String()) // Flush reports a failure
	if err := columns.Flush(); err != nil || failures == 0 {
		return err
	}
	return fmt.Errorf("%d of %d tables failed", failures, len(reports))
}

func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Sprintf("%q", text)
	}
	return text
}
