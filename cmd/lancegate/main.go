// Command lancegate makes a data lake look like PostgreSQL with pgvector.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		if _, isWhole := errors.AsType[report](err); !isWhole {
			fmt.Fprint(os.Stderr, "lancegate: ")
		}
		fmt.Fprintln(os.Stderr, err)
		ending, _ := errors.AsType[exitStatus](err)
		os.Exit(max(ending.status, 1))
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "lancegate",
		Short:         "Lancegate makes a data lake look like PostgreSQL with pgvector.",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if err := applyEnvironment(command.Flags()); err != nil {
				return err
			}
			return applyConfig(command.Flags())
		},
	}
	root.AddCommand(serveCommand(), sqlCommand(), loadCommand(), indexCommand(), tablesCommand(), syncCommand(), fdwCommand(), demoCommand())
	root.AddCommand(checkCommand(), passwordCommand())
	return root
}

// applyEnvironment gives each flag that was not passed the value of its variable: LANCEGATE_CACHE_SIZE for --cache-size.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "LANCEGATE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !flag.Changed && err == nil {
			if err = flag.Value.Set(value); err != nil {
				err = fmt.Errorf("%s: %w", variable, err)
			}
			flag.Changed = true
		}
	})
	return err
}
