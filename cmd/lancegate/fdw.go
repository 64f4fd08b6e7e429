package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"lancegate/internal/fdw"
)

func fdwCommand() *cobra.Command {
	var (
		setup   fdw.Setup
		servers []string
	)
	command := &cobra.Command{
		Use:   "fdw --server HOST:PORT",
		Short: "Print the SQL that attaches a gateway to a PostgreSQL database",
		Long: "Print the SQL that attaches a gateway to a PostgreSQL database through postgres_fdw. Pipe it to psql, as often as the lake gains tables.\n" +
			"This command connects to nothing. Each flag can also be set as LANCEGATE_<FLAG>.",
		Example: "  lancegate fdw --server 127.0.0.1:5433 | psql -v ON_ERROR_STOP=1 mydb",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if len(servers) == 0 {
				return errors.New("give the gateway's address as --server HOST:PORT")
			}
			gateways := make([]fdw.Address, len(servers))
			for i, server := range servers {
				if gateways[i].Host, gateways[i].Port, err = splitAddress(server); err != nil {
					return err
				}
			}
			if setup.Host, setup.Port = gateways[0].Host, gateways[0].Port; len(gateways) > 1 {
				setup.Shards = gateways
			}
			setup.Into = cmp.Or(setup.Into, setup.Server)
			text, err := setup.SQL()
			if err == nil {
				_, err = io.WriteString(command.OutOrStdout(), text)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&servers, "server", nil, "HOST:PORT at which PostgreSQL reaches the gateway; given several times, searches are divided among them")
	flags.StringVar(&setup.Server, "name", "lake", "name of the foreign server")
	flags.StringVar(&setup.Schema, "schema", "public", "schema of the lake to attach")
	flags.StringVar(&setup.Into, "into", "", "local schema for its tables; search relations go into that name with _search (default --name)")
	flags.StringVar(&setup.User, "user", "", "user name for the gateway (default PostgreSQL's system user)")
	flags.StringVar(&setup.Password, "password", "", "the gateway's password, which the SQL then holds; safer as LANCEGATE_PASSWORD")
	flags.StringVar(&setup.SSLMode, "sslmode", "", "libpq's sslmode for connections to the gateway")
	flags.StringArrayVar(&setup.Roles, "role", nil, "a further local role that may read and write the lake; repeatable")
	flags.StringArrayVar(&setup.Settings, "set", nil, "name=value of a setting for connections to the gateway, such as lancegate.recall=0.99; repeatable")
	return command
}

func splitAddress(address string) (host string, port uint16, _ error) {
	host, digits, err := net.SplitHostPort(address)
	number, badPort := strconv.ParseUint(digits, 10, 16)
	if err != nil || badPort != nil || host == "" || number == 0 {
		return "", 0, fmt.Errorf("--server %q is not of the form HOST:PORT", address)
	}
	return host, uint16(number), nil
}
