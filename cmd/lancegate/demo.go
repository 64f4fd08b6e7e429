package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"lancegate/internal/demo"
	"lancegate/pgwire"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo LAKE",
		Short: "Make a sample table in a folder, and show a covered search on it",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := makeLake(args[0]); err != nil {
				return err
			}
			sessions, err := openLake(command.Context(), args[0], defaultResources)
			if err != nil {
				return err
			}
			defer sessions.Close()
			ctx, stop := context.WithCancel(command.Context())
			defer stop()
			listener, err := (&accessFlags{address: "127.0.0.1:0"}).listen(ctx)
			if err != nil {
				return err
			}
			served := make(chan error)
			go func() { served <- pgwire.Serve(ctx, listener, sessions, pgwire.Options{}) }()
			err = demo.Run(ctx, listener.Addr().String(), command.OutOrStdout())
			if stop(); err == nil {
				command.Printf("\nTo go on with psql:\n\n  %s serve %s --listen 127.0.0.1:5433\n  psql -h 127.0.0.1 -p 5433\n", os.Args[0], args[0])
			}
			return errors.Join(err, <-served)
		},
	}
}
