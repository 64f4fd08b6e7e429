package pgwire

import (
	"context"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/session"
	"lancegate/internal/sqlerr"
)

// portal is a statement with its parameters. It starts on its first Execute, and ends with its transaction,
// or with a rollback to a savepoint from before it started.
type portal struct {
	prepared *session.Prepared
	params   []pgtypes.Value
	formats  []int16
	started  bool
	result   session.Result
	// savepoints is the session's count when the portal was bound or, later, started.
	savepoints uint64
	// isRunning stays set after a failure, even a panic.
	isRunning bool
}

// enter marks the portal as running, unless it has failed.
func (p *portal) enter() error {
	if p.isRunning {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the portal cannot be run after an error")
	}
	p.isRunning = true
	return nil
}

func (p *portal) close() {
	if p.result.Rows != nil {
		p.result.Rows.Close()
		p.result.Rows = nil
	}
}

// ClosePortal implements session.Client.
func (c *connection) ClosePortal(name string) {
	if p := c.portals[name]; p != nil {
		p.close()
		delete(c.portals, name)
	}
}

// ClosePortals implements session.Client.
func (c *connection) ClosePortals(since uint64) {
	for name, p := range c.portals {
		if p.savepoints >= since {
			c.ClosePortal(name)
		}
	}
}

func (c *connection) closeFailedPortals() {
	for _, p := range c.portals {
		if p.isRunning {
			p.close()
		}
	}
}

func (c *connection) closeEndedPortals() {
	if c.portalsOf != c.session.Ended {
		c.ClosePortals(0)
		c.portalsOf = c.session.Ended
	}
}

func (c *connection) start(ctx context.Context, p *portal, endsTransaction bool) error {
	execute := c.session.Execute
	if endsTransaction {
		execute = c.session.ExecuteAlone
	}
	p.savepoints = c.session.Savepoints
	result, err := execute(ctx, p.prepared, p.params)
	if p.started = true; err == nil {
		p.result = result
	}
	return err
}

func (c *connection) sendDescription(ctx context.Context, outputs []plan.Output, formats []int16) {
	if outputs == nil {
		c.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(outputs))
	for i, output := range outputs {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(cString(output.Name)), DataTypeOID: output.Type.OID, DataTypeSize: output.Type.Info().Size,
			TypeModifier: output.Type.Mod, Format: formatAt(formats, i),
		}
		if output.Attribute > 0 && output.Attribute <= math.MaxInt16 {
			if fields[i].TableOID = c.session.TableOID(ctx, output.Table); fields[i].TableOID != 0 {
				fields[i].TableAttributeNumber = uint16(output.Attribute)
			}
		}
	}
	c.send(&pgproto3.RowDescription{Fields: fields})
}

// sendRows sends up to limit rows, or all for 0. It returns the command tag, or "" if the portal is suspended.
func (c *connection) sendRows(ctx context.Context, p *portal, limit uint32) (tag string, err error) {
	env, columns := c.session.Env(), make([]column, len(p.prepared.Output))
	for i, output := range p.prepared.Output {
		if columns[i].Info = output.Type.Info(); formatAt(p.formats, i) == pgproto3.TextFormat {
			columns[i].env = &env
		}
	}
	if p.result.Committed {
		ctx = context.WithoutCancel(ctx)
	}
	var sent uint64
	for ; p.result.Rows != nil; sent++ {
		if limit > 0 && sent == uint64(limit) {
			return "", nil
		}
		row, err := p.result.Rows.Next(ctx)
		if err == io.EOF { //nolint:errorlint // Rows never wraps it, and a wrapped one is a failure
			p.close()
			break
		} else if err == nil {
			err = c.sendRow(columns, row)
		}
		if err == nil && len(c.buffer) == 0 {
			err = ctx.Err() // a flush has just waited for the client
		}
		if err != nil {
			return "", err
		}
	}
	if p.result.Counted {
		return p.result.Tag + " " + strconv.FormatUint(sent, 10), nil
	}
	return p.result.Tag, nil
}

// simpleQuery runs all statements of some text in one implicit transaction, and stops at the first error.
func (c *connection) simpleQuery(ctx context.Context, text string) {
	c.session.Forget("")
	var statements []*session.Statement
	if !c.attempt(ctx, &text, func(context.Context) (err error) {
		statements, err = c.session.Parse(text)
		return err
	}) {
		return
	}
	if len(statements) == 0 && c.attempt(ctx, &text, c.sync) {
		c.send(&pgproto3.EmptyQueryResponse{})
	}
	for i, statement := range statements {
		if !c.attempt(ctx, &text, func(ctx context.Context) error {
			started := time.Now()
			err := c.simpleStatement(ctx, text, statement, i == len(statements)-1)
			c.session.NoteEnd(text, started, err)
			return err
		}) {
			return
		}
	}
}

func (c *connection) simpleStatement(ctx context.Context, text string, statement *session.Statement, isLast bool) error {
	prepared, err := c.session.Prepare(ctx, text, statement, nil)
	if err != nil {
		return err
	} else if len(prepared.Params) > 0 {
		return sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", len(prepared.Params))
	}
	c.ClosePortal("")
	p := &portal{prepared: prepared}
	defer p.close()
	if err := c.start(ctx, p, isLast); err != nil {
		return err
	} else if prepared.Output != nil {
		c.sendDescription(ctx, prepared.Output, nil)
	}
	tag, err := c.sendRows(ctx, p, 0)
	if err == nil && isLast {
		// The commit comes first, so that the client never sees a success that is then taken back.
		err = c.sync(ctx)
	}
	if err == nil {
		c.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
	}
	return err
}
