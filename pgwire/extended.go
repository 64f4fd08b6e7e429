package pgwire

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"lancegate/internal/headroom"
	"lancegate/internal/pgtypes"
	"lancegate/internal/session"
	"lancegate/internal/sqlerr"
)

// maxPortals is above the batches of drivers, which name a portal for each statement only when they fetch in parts.
const maxPortals = 10_000

func violation(format string, args ...any) error {
	return sqlerr.New(sqlerr.ProtocolViolation, format, args...)
}

// extended handles one message of the extended protocol. It sets text to the statement concerned.
func (c *connection) extended(ctx context.Context, message pgproto3.FrontendMessage, text *string) error {
	switch message := message.(type) {
	case *pgproto3.Parse:
		*text = message.Query
		return c.parse(ctx, message)
	case *pgproto3.Bind:
		return c.bind(message)
	case *pgproto3.Describe:
		return c.describe(ctx, message)
	case *pgproto3.Execute:
		p, err := c.portal(message.Portal)
		if err != nil {
			return err
		}
		*text = p.prepared.Text
		if err := c.session.Admit(p.prepared); err != nil {
			return err
		} else if err := p.enter(); err != nil {
			return err
		}
		started := time.Now()
		err = c.execute(ctx, p, message.MaxRows)
		p.isRunning = err != nil
		c.session.NoteEnd(*text, started, err)
		return err
	case *pgproto3.Close:
		switch message.ObjectType {
		case 'S':
			c.session.Forget(message.Name)
		case 'P':
			c.ClosePortal(message.Name)
			c.session.CloseCursor(message.Name)
		default:
			return violation("invalid CLOSE message subtype %d", message.ObjectType)
		}
		c.send(&pgproto3.CloseComplete{})
		return nil
	case *pgproto3.FunctionCall:
		c.fatal = sqlerr.Unsupported("the function call message is not supported")
	default:
		c.fatal = violation("unexpected message %T", message)
	}
	return c.fatal
}

func (c *connection) parse(ctx context.Context, message *pgproto3.Parse) error {
	if message.Name == "" {
		c.session.Forget("")
	}
	statements, err := c.session.Parse(message.Query)
	if err != nil {
		return err
	}
	var statement *session.Statement
	if len(statements) > 1 {
		return sqlerr.New(sqlerr.SyntaxError, "cannot insert multiple commands into a prepared statement")
	} else if len(statements) == 1 {
		statement = statements[0]
	}
	prepared, err := c.session.Prepare(ctx, message.Query, statement, message.ParameterOIDs)
	if err == nil {
		err = c.session.Store(message.Name, prepared)
	}
	if err == nil {
		c.send(&pgproto3.ParseComplete{})
	}
	return err
}

func checkFormats(formats []int16, n int, what string) error {
	if len(formats) > 1 && len(formats) != n {
		return violation("bind message has %d formats for %d %s", len(formats), n, what)
	}
	for _, format := range formats {
		if format != pgproto3.TextFormat && format != pgproto3.BinaryFormat {
			return sqlerr.New(sqlerr.InvalidParameterValue, "unsupported format code: %d", format)
		}
	}
	return nil
}

// admitPortal always takes the unnamed one, which replaces the last.
func (c *connection) admitPortal(name string) error {
	if name == "" {
		return nil
	}
	switch cursor, _ := c.session.ReadCursor(name); {
	case c.portals[name] != nil || cursor != nil:
		return sqlerr.New(sqlerr.DuplicateCursor, "cursor %q already exists", name)
	case len(c.portals) >= maxPortals:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can have at most %d open portals", maxPortals)
	}
	return headroom.Check()
}

func (c *connection) bind(message *pgproto3.Bind) error {
	prepared, err := c.session.Stored(message.PreparedStatement)
	if err != nil {
		return err
	}
	if err := c.session.Admit(prepared); err != nil {
		return err
	} else if len(message.Parameters) != len(prepared.Params) {
		return violation("bind message supplies %d parameters, but prepared statement %q requires %d", len(message.Parameters), message.PreparedStatement, len(prepared.Params))
	} else if err := checkFormats(message.ParameterFormatCodes, len(prepared.Params), "parameters"); err != nil {
		return err
	} else if err := checkFormats(message.ResultFormatCodes, len(prepared.Output), "columns"); err != nil && prepared.Output != nil {
		return err
	} else if err := c.admitPortal(message.DestinationPortal); err != nil {
		return err
	}
	p := &portal{prepared: prepared, params: make([]pgtypes.Value, len(prepared.Params)), formats: slices.Clone(message.ResultFormatCodes)}
	p.savepoints = c.session.Savepoints
	env := c.session.Env()
	for i, data := range message.Parameters {
		if p.params[i], err = decode(prepared.Params[i], data, formatAt(message.ParameterFormatCodes, i), &env); err != nil {
			report := sqlerr.From(err)
			report.Where = fmt.Sprintf("portal parameter $%d", i+1)
			return report
		}
	}
	c.ClosePortal(message.DestinationPortal)
	c.portals[message.DestinationPortal] = p
	c.send(&pgproto3.BindComplete{})
	return nil
}

func decode(t pgtypes.Type, data []byte, format int16, env *pgtypes.Env) (pgtypes.Value, error) {
	if data == nil {
		return pgtypes.Null, nil
	} else if format == pgproto3.BinaryFormat {
		return t.Info().Receive(data)
	}
	text := string(data)
	if err := pgtypes.CheckEncoding(text); err != nil {
		return pgtypes.Null, err
	}
	return t.Info().Parse(text, env)
}

// admitDescription lets a failed transaction describe only what has no rows, as PostgreSQL does.
func (c *connection) admitDescription(prepared *session.Prepared) error {
	if prepared.Output == nil {
		return nil
	}
	return c.session.Admit(prepared)
}

func (c *connection) describe(ctx context.Context, message *pgproto3.Describe) error {
	if message.ObjectType == 'P' {
		p, err := c.portal(message.Name)
		if err == nil {
			err = c.admitDescription(p.prepared)
		}
		if err == nil {
			c.sendDescription(ctx, p.prepared.Output, p.formats)
		}
		return err
	} else if message.ObjectType != 'S' {
		return violation("invalid DESCRIBE message subtype %d", message.ObjectType)
	}
	prepared, err := c.session.Stored(message.Name)
	if err == nil {
		err = c.admitDescription(prepared)
	}
	if err != nil {
		return err
	}
	description := &pgproto3.ParameterDescription{}
	for _, t := range prepared.Params {
		description.ParameterOIDs = append(description.ParameterOIDs, t.OID)
	}
	c.send(description)
	c.sendDescription(ctx, prepared.Output, nil)
	return nil
}

func (c *connection) execute(ctx context.Context, p *portal, limit uint32) error {
	switch {
	case p.prepared.IsEmpty():
		c.send(&pgproto3.EmptyQueryResponse{})
		return nil
	case !p.started:
		if err := c.start(ctx, p, c.session.MayRetry(p.prepared) && c.syncFollows()); err != nil {
			return err
		}
	case p.prepared.Output == nil:
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the portal has already run")
	}
	tag, err := c.sendRows(ctx, p, uint32(max(int32(limit), 0)))
	if err == nil && tag == "" {
		c.send(&pgproto3.PortalSuspended{})
	} else if err == nil {
		c.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
	}
	return err
}

// syncFollows reads the next message early, which overwrites the current one. A client cannot be
// waiting for an answer, since none is due before a Flush or a Sync.
func (c *connection) syncFollows() bool {
	c.ahead = c.receive()
	_, isSync := c.ahead.(*pgproto3.Sync)
	return isSync
}
