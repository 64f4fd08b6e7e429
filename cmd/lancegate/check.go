package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lancegate/internal/check"
	"lancegate/internal/console"
)

func checkCommand() *cobra.Command {
	limits := defaultResources
	command := &cobra.Command{
		Use:   "check LAKE [TABLE...]",
		Short: "Read every table and index whole, and say what to do about problems",
		Long: "Read every value of the lake's tables, or of the named ones, and all of their indexes. Nothing is changed.\n" +
			"The exit status is 1 if anything cannot be read.",
		Example: "  lancegate check lake\n  lancegate check s3://bucket/lake items sales.orders",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx, streams := command.Context(), console.Streams{Out: command.OutOrStdout(), Err: command.ErrOrStderr()}
			return withConsole(ctx, args[0], limits, streams, func(c *console.Console) error {
				problems, err := check.Run(ctx, c, args[1:], streams.Out)
				if err == nil && problems > 0 {
					return fmt.Errorf("%d of the checks failed", problems)
				}
				return described(err, "")
			})
		},
	}
	limits.define(command.Flags())
	return command
}
