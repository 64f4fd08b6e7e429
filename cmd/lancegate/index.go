package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"lancegate/internal/console"
	"lancegate/internal/session"
	"lancegate/internal/sqlerr"
)

func indexCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "index",
		Short: "Build a vector index in segments, on any number of machines",
		Long: "Plan a build, build each of its segments anywhere, and commit them all as one version.\n" +
			"A build or a commit that runs twice, at once or late, does no harm.",
		Example: "  lancegate index plan lake 'CREATE INDEX ON items USING ivf_rq (embedding) INCLUDE (id)' --segments 8\n" +
			"  seq 8 | xargs -n 1 -P 2 lancegate index build lake items PLAN\n  lancegate index commit lake items PLAN",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(indexPlanCommand(), indexBuildCommand(), indexCommitCommand())
	return command
}

// indexStep makes a command run a step in a session on the lake of its first argument, and print the line that it returns.
func indexStep(command *cobra.Command, limits *resources, step func(s *session.Session, args []string) (string, error)) *cobra.Command {
	limits.s3.define(command.Flags())
	limits.catalog.define(command.Flags())
	command.RunE = func(command *cobra.Command, args []string) error {
		streams := console.Streams{Out: command.OutOrStdout(), Err: command.ErrOrStderr()}
		return withConsole(command.Context(), args[0], *limits, streams, func(c *console.Console) error {
			line, err := step(c.Session, args[1:])
			if err == nil {
				_, err = fmt.Fprintln(streams.Out, line)
			}
			return err
		})
	}
	return command
}

// stepResources has a small cache, since a step reads nothing often.
func stepResources() *resources {
	limits := defaultResources
	limits.cacheSize = "512MiB"
	return &limits
}

func indexPlanCommand() *cobra.Command {
	var division session.Division
	command := &cobra.Command{
		Use:   "plan LAKE 'CREATE INDEX ...'|'REINDEX INDEX name'",
		Short: "Divide a table among the segments of an index, and print the plan as JSON",
		Args:  cobra.ExactArgs(2),
	}
	command.Flags().IntVar(&division.Segments, "segments", 0, "number of segments (default as many as --segment-rows needs)")
	command.Flags().IntVar(&division.SegmentRows, "segment-rows", session.DefaultSegmentRows, "about the most rows in one segment")
	command.MarkFlagsMutuallyExclusive("segments", "segment-rows")
	return indexStep(command, stepResources(), func(s *session.Session, args []string) (string, error) {
		if division.Segments < 0 || division.Segments == 0 && command.Flags().Changed("segments") || division.SegmentRows < 1 {
			return "", errors.New("--segments and --segment-rows must be at least 1")
		}
		planned, err := s.PlanIndex(command.Context(), args[0], division)
		if err != nil {
			return "", described(err, args[0])
		}
		line, err := json.Marshal(planned)
		return string(line), err
	})
}

func indexBuildCommand() *cobra.Command {
	limits := stepResources()
	command := &cobra.Command{
		Use:   "build LAKE TABLE PLAN SEGMENT",
		Short: "Build one segment of a plan, counted from 1, unless that has been done",
		Args:  cobra.ExactArgs(4),
	}
	command.Flags().StringVar(&limits.tempFolder, "temp-dir", "", "folder in which the build spills (default the system's)")
	return indexStep(command, limits, func(s *session.Session, args []string) (string, error) {
		number, err := strconv.Atoi(args[2])
		if err != nil {
			return "", described(sqlerr.New(sqlerr.InvalidParameterValue, "%q is not the number of a segment", args[2]), "")
		}
		isNew, err := s.BuildSegment(command.Context(), args[0], args[1], number)
		if !isNew {
			return fmt.Sprintf("segment %d was already built", number), described(err, "")
		}
		return fmt.Sprintf("built segment %d", number), nil
	})
}

func indexCommitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "commit LAKE TABLE PLAN",
		Short: "Commit all segments of a plan as one version, unless that has been done",
		Args:  cobra.ExactArgs(3),
	}
	return indexStep(command, stepResources(), func(s *session.Session, args []string) (string, error) {
		segments, err := s.CommitIndex(command.Context(), args[0], args[1])
		if segments == 0 {
			return "the plan was already committed", described(err, "")
		}
		return "committed " + english.Plural(segments, "segment", ""), nil
	})
}
