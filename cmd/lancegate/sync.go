package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	metastoresync "lancegate/metastore_sync"
)

// The statuses of sync diff, which are those of diff(1).
const (
	statusDiffers = 1
	statusTrouble = 2
)

func syncCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sync",
		Short: "Keep a lake's tables and a Hive Metastore or Glue in step",
		Long: "Keep one schema of a lake and one database of a metastore in step. Each run compares the two, so it can be repeated or\n" +
			"interrupted. None deletes data. Each flag can also be set as LANCEGATE_<FLAG>.",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("give one of push, pull, diff and copy") },
	}
	command.AddCommand(pushCommand(), pullCommand(), diffCommand(), copyCommand())
	return command
}

func pushCommand() *cobra.Command {
	var f syncFlags
	command := &cobra.Command{
		Use:     "push LAKE --metastore URI --database NAME",
		Short:   "Register the lake's tables, with their columns, comments and partitions",
		Example: "  lancegate sync push lake --metastore thrift://hive:9083 --database sales\n  lancegate sync push s3://bucket/lake --metastore glue --database sales --prune --every 5m",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return f.run(command, args[0], metastoresync.Job.Push)
		},
	}
	f.define(command.Flags())
	f.defineSchema(command.Flags())
	f.defineSymlinks(command.Flags())
	f.defineWrites(command.Flags(), "drop this lake's entries and partitions that it no longer has", "take over others' entries of the same names")
	return command
}

func pullCommand() *cobra.Command {
	f := syncFlags{makesLake: true}
	command := &cobra.Command{
		Use:     "pull LAKE --metastore URI --database NAME",
		Short:   "Write a definition in _lakefs_tables for each of the metastore's tables",
		Example: "  lancegate sync pull lake --metastore thrift://hive:9083 --database sales --table 'orders_*'",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return f.run(command, args[0], metastoresync.Job.Pull)
		},
	}
	f.define(command.Flags())
	f.defineSchema(command.Flags())
	f.defineWrites(command.Flags(), "remove the unedited definitions of tables that the metastore no longer has", "replace definitions that a pull did not write, or that were edited")
	return command
}

func diffCommand() *cobra.Command {
	f := syncFlags{job: metastoresync.Job{DryRun: true}}
	command := &cobra.Command{
		Use:   "diff LAKE --metastore URI --database NAME",
		Short: "Show how the lake and the metastore differ",
		Long:  "Show how the lake and the metastore differ, and change nothing. The status is 0 if they agree, 1 if they differ, and 2 after a failure.",
		Args: func(command *cobra.Command, args []string) error {
			if err := cobra.ExactArgs(1)(command, args); err != nil {
				return exitStatus{err, statusTrouble}
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			differing := 0
			if err := f.run(command, args[0], func(job metastoresync.Job, ctx context.Context) (metastoresync.Report, error) {
				report, err := job.Diff(ctx)
				differing = len(report.Tables) - report.Count(metastoresync.Unchanged, metastoresync.Skip)
				return report, err
			}); err != nil {
				return exitStatus{err, statusTrouble}
			} else if differing > 0 {
				return exitStatus{fmt.Errorf("the lake and the metastore differ in %s", english.Plural(differing, "table", "")), statusDiffers}
			}
			return nil
		},
	}
	f.define(command.Flags())
	f.defineSchema(command.Flags())
	f.defineSymlinks(command.Flags())
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return exitStatus{err, statusTrouble} })
	return command
}

func copyCommand() *cobra.Command {
	var (
		f  = syncFlags{schema: publicSchema}
		to metastoresync.Destination
	)
	command := &cobra.Command{
		Use:   "copy LAKE --metastore URI --database NAME --to-ref REF",
		Short: "Copy entries so that they lead into another ref, and merge into those that exist",
		Example: "  lancegate sync copy s3://repo --metastore glue --database sales --to-ref dev --to-database sales_dev\n" +
			"  lancegate sync copy s3://repo --metastore glue --database sales --table orders --to-ref dev --to-table orders_dev",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if to.Ref == "" {
				return errors.New("give the ref as --to-ref REF")
			}
			return f.run(command, args[0], func(job metastoresync.Job, ctx context.Context) (metastoresync.Report, error) {
				return job.Copy(ctx, to)
			})
		},
	}
	flags := command.Flags()
	f.define(flags)
	f.defineWrites(flags, "drop the partitions of a copy that its original does not have", "take over others' entries of the same names")
	flags.StringVar(&to.Ref, "to-ref", "", "ref, or first folder of the lake, that the copies lead into")
	flags.StringVar(&to.Database, "to-database", "", "database of the copies (default --database)")
	flags.StringVar(&to.Table, "to-table", "", "name of the copy, if there is one table (default the original's)")
	return command
}

// syncVerb is one run of a job.
type syncVerb func(metastoresync.Job, context.Context) (metastoresync.Report, error)

// run makes one run, or with --every goes on until a signal comes.
func (f *syncFlags) run(command *cobra.Command, lake string, verb syncVerb) error {
	ctx := command.Context()
	job, err := f.open(ctx, lake)
	if err != nil {
		return err
	}
	defer job.Metastore.Close()
	once := func(isQuiet bool) error {
		report, err := verb(job, ctx)
		if err == nil || len(report.Tables) > 0 {
			err = errors.Join(err, printReport(command.OutOrStdout(), report, f.isJSON, isQuiet))
		}
		if failed := report.Count(metastoresync.Fail); err == nil && failed > 0 {
			return fmt.Errorf("%s failed", english.Plural(failed, "table", ""))
		} else if ctx.Err() != nil {
			return errors.New("interrupted; the next run does the rest")
		}
		return withHint(err)
	}
	if f.every == 0 {
		return once(false)
	}
	ticks := time.NewTicker(f.every)
	defer ticks.Stop()
	for isQuiet := false; ; isQuiet = true {
		if err := once(isQuiet); err != nil && ctx.Err() == nil {
			command.PrintErrln("lancegate:", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks.C:
		}
	}
}

// exitStatus is an error that ends the program with a status of its own.
type exitStatus struct {
	error
	status int
}
