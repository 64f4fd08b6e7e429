package harness

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
)

// NextMessage describes a server's message in one word. It passes over ParameterStatus, whose order is not fixed.
func NextMessage(from *pgproto3.Frontend) (string, error) {
	message, err := from.Receive()
	switch message := message.(type) {
	case nil:
		return "closed", err
	case *pgproto3.ParameterStatus:
		return NextMessage(from)
	case *pgproto3.ReadyForQuery:
		return fmt.Sprintf("Ready(%c)", message.TxStatus), nil
	case *pgproto3.ErrorResponse:
		return message.Severity + "(" + message.Code + ")", nil
	case *pgproto3.DataRow:
		return fmt.Sprintf("%s", message.Values), nil
	case *pgproto3.CommandComplete:
		return strings.ReplaceAll(string(message.CommandTag), " ", "_"), nil
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3."), nil
}
