package pgwire

import (
	"encoding/binary"
	"net"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

const (
	// flushBytes of rows are gathered before they are written, which blocks while the client is slow.
	flushBytes = 64 << 10
	// maxRowBytes is PostgreSQL's limit on a message.
	maxRowBytes = 1<<30 - 1
)

// output gathers messages until a flush.
type output struct {
	socket net.Conn
	buffer []byte
	// broken is the first failure to send. Nothing is sent after it.
	broken error
}

func (o *output) send(message pgproto3.BackendMessage) {
	if encoded, err := message.Encode(o.buffer); err != nil {
		o.broken = err
	} else if o.buffer = encoded; len(o.buffer) >= flushBytes {
		o.flush()
	}
}

func (o *output) flush() {
	if o.broken == nil && len(o.buffer) > 0 {
		_, o.broken = o.socket.Write(o.buffer)
	}
	if o.buffer = o.buffer[:0]; cap(o.buffer) > 4*flushBytes {
		o.buffer = nil
	}
}

// column says how to encode one column of a result.
type column struct {
	*pgtypes.Info
	// env is nil for the binary format.
	env *pgtypes.Env
}

// sendRow encodes values straight into the buffer.
func (o *output) sendRow(columns []column, row []pgtypes.Value) error {
	message := binary.BigEndian.AppendUint16(append(o.buffer, 'D', 0, 0, 0, 0), uint16(len(columns)))
	for i, column := range columns {
		if message = column.AppendFramed(message, row[i], column.env); len(message)-len(o.buffer) > maxRowBytes {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a row exceeds the protocol's limit of 1 GB")
		}
	}
	binary.BigEndian.PutUint32(message[len(o.buffer)+1:], uint32(len(message)-len(o.buffer)-1))
	if o.buffer = message; len(o.buffer) >= flushBytes {
		o.flush()
	}
	return o.lost()
}

// lost reports a client to which nothing more can be sent.
func (o *output) lost() error {
	if o.broken != nil {
		return sqlerr.New(sqlerr.ConnectionFailure, "connection to client lost")
	}
	return nil
}

// formatAt reads the protocol's lists of formats, in which none means text and one means all.
func formatAt(formats []int16, i int) int16 {
	if len(formats) == 0 {
		return pgproto3.TextFormat
	}
	return formats[min(i, len(formats)-1)]
}

// cString makes text from a file safe in a field that a zero byte ends.
func cString(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// errorResponse counts the position in characters of the statement's text, as clients expect.
func errorResponse(severity string, report *sqlerr.Error, text string) *pgproto3.ErrorResponse {
	response := &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(report.Code),
		Message: cString(report.Message), Detail: cString(report.Detail), Hint: cString(report.Hint), Where: cString(report.Where),
	}
	if report.Position > 0 && report.Position <= len(text)+1 {
		response.Position = int32(utf8.RuneCountInString(text[:report.Position-1]) + 1)
	}
	return response
}
