package pgwire

import (
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"lancegate/internal/sqlerr"
)

func copyResponse(binary bool, columns int) *pgproto3.CopyInResponse {
	format := uint16(pgproto3.TextFormat)
	if binary {
		format = pgproto3.BinaryFormat
	}
	return &pgproto3.CopyInResponse{OverallFormat: byte(format), ColumnFormatCodes: slices.Repeat([]uint16{format}, columns)}
}

// CopyOut implements session.Client.
func (c *connection) CopyOut(binary bool, columns int) io.WriteCloser {
	c.send((*pgproto3.CopyOutResponse)(copyResponse(binary, columns)))
	return copyWriter{&c.output}
}

type copyWriter struct{ *output }

func (w copyWriter) Write(data []byte) (int, error) {
	if len(data) > 0 {
		w.send(&pgproto3.CopyData{Data: data})
	}
	return len(data), w.lost()
}

func (w copyWriter) Close() error {
	w.send(&pgproto3.CopyDone{})
	return w.lost()
}

// CopyIn implements session.Client.
func (c *connection) CopyIn(binary bool, columns int) (io.Reader, error) {
	c.send(copyResponse(binary, columns))
	c.flush()
	return &copyStream{connection: c}, nil
}

// copyStream joins CopyData messages. It gives io.EOF only for a CopyDone, never for a lost client.
type copyStream struct {
	connection *connection
	unread     []byte
	ended      error
}

func (s *copyStream) Read(into []byte) (int, error) {
	for len(s.unread) == 0 {
		if s.ended != nil {
			return 0, s.ended
		}
		switch message := s.connection.receive().(type) {
		case *pgproto3.CopyData:
			s.unread = message.Data
		case *pgproto3.CopyDone:
			s.ended = io.EOF
		case *pgproto3.CopyFail:
			s.ended = sqlerr.New(sqlerr.QueryCanceled, "COPY from stdin failed: %s", message.Message)
		case *pgproto3.Flush, *pgproto3.Sync:
			// Clients send these behind the Execute, before they know that it starts a COPY.
		case nil:
			s.ended = sqlerr.New(sqlerr.ConnectionFailure, "the client went away during COPY")
		default:
			s.ended = violation("unexpected message %T during COPY from stdin", message)
			s.connection.fatal = s.ended
		}
	}
	n := copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}
