package pgwire

import (
	"context"
	"io"

	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/session"
	"lancegate/internal/sqlerr"
)

// In PostgreSQL a cursor and a portal are one thing, and drivers reach each as the other: psycopg
// describes a cursor as a portal, and asyncpg skips a portal's rows with MOVE.

// portal finds a portal, or makes one that reads a cursor for the length of a message.
func (c *connection) portal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	} else if prepared, result := c.session.ReadCursor(name); prepared != nil {
		return &portal{prepared: prepared, started: true, result: result}, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "portal %q does not exist", name)
}

// Portal implements session.Client.
func (c *connection) Portal(name string) (session.Rows, []plan.Output) {
	if p := c.portals[name]; p != nil && p.prepared.IsQuery() {
		return portalRows{connection: c, portal: p}, p.prepared.Output
	}
	return nil, nil
}

// portalRows starts its portal when first read.
type portalRows struct {
	connection *connection
	portal     *portal
}

func (r portalRows) Next(ctx context.Context) ([]pgtypes.Value, error) {
	if err := r.portal.enter(); err != nil {
		return nil, err
	}
	row, err := r.read(ctx)
	r.portal.isRunning = err != nil && err != io.EOF //nolint:errorlint // Rows never wraps it, and a wrapped one is a failure
	return row, err
}

func (r portalRows) read(ctx context.Context) ([]pgtypes.Value, error) {
	if !r.portal.started {
		if err := r.connection.start(ctx, r.portal, false); err != nil {
			return nil, err
		}
	}
	if r.portal.result.Rows == nil {
		return nil, io.EOF
	}
	return r.portal.result.Rows.Next(ctx)
}

func (r portalRows) Close() { r.portal.close() }
