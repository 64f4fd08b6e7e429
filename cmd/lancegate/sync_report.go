package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"

	"lancegate/internal/sqlerr"
	metastoresync "lancegate/metastore_sync"
)

var syncActions = []metastoresync.Action{
	metastoresync.Create, metastoresync.Update, metastoresync.Drop, metastoresync.Missing, metastoresync.Stale,
	metastoresync.Foreign, metastoresync.Skip, metastoresync.Fail, metastoresync.Unchanged,
}

// printReport leaves out the tables that are unchanged, unless it prints JSON. If it is quiet, it prints no text for a run that had nothing to do.
func printReport(out io.Writer, report metastoresync.Report, isJSON, isQuiet bool) error {
	if isJSON {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(report)
	} else if isQuiet && report.Count(metastoresync.Create, metastoresync.Update, metastoresync.Drop, metastoresync.Fail) == 0 {
		return nil
	}
	var text strings.Builder
	for _, result := range report.Tables {
		if result.Action == metastoresync.Unchanged && len(result.Notes) == 0 {
			continue
		}
		if fmt.Fprintf(&text, "%-7s %s", result.Action, printable(result.Table)); result.Format != "" {
			fmt.Fprintf(&text, " (%s)", printable(result.Format))
		}
		text.WriteByte('\n')
		for _, line := range linesOf(result) {
			fmt.Fprintf(&text, "        %s\n", printable(line))
		}
	}
	text.WriteString(english.Plural(len(report.Tables), "table", ""))
	separator := ":"
	for _, action := range syncActions {
		if count := report.Count(action); count > 0 {
			fmt.Fprintf(&text, "%s %d %s", separator, count, action)
			separator = ","
		}
	}
	if report.DryRun {
		text.WriteString("; nothing was written")
	}
	_, err := fmt.Fprintln(out, text.String())
	return err
}

func linesOf(result metastoresync.Result) (lines []string) {
	if result.Error != "" {
		return append([]string{result.Error}, result.Notes...)
	}
	lines = append(lines, result.Changes...)
	for _, kind := range []struct {
		format string
		count  int
	}{
		{"add %s", result.Partitions.Added}, {"update %s", result.Partitions.Updated},
		{"drop %s", result.Partitions.Dropped}, {"keep %s that only the metastore has", result.Partitions.Stale},
	} {
		if kind.count > 0 {
			lines = append(lines, fmt.Sprintf(kind.format, english.Plural(kind.count, "partition", "")))
		}
	}
	return append(lines, result.Notes...)
}

func withHint(err error) error {
	if known, ok := errors.AsType[*sqlerr.Error](err); ok && known.Hint != "" {
		return fmt.Errorf("%w. %s", err, known.Hint)
	}
	return err
}
