//go:build interop

package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// excused holds what rivals and a failing store may cause: a conflict, a deadlock, a commit whose outcome is unknown, and an I/O error.
var excused = []string{"40001", "40P01", "08007", "58030"}

// client is one connection, with random numbers of its own.
type client struct {
	*soak
	connection *pgconn.PgConn
	id, serial int
	random     *rand.Rand
}

func (s *soak) connect(id int) *client {
	c := &client{soak: s, id: id, random: rand.New(rand.NewPCG(1, uint64(id)))}
	require.NoError(s, c.reconnect())
	return c
}

func (c *client) reconnect() (err error) {
	c.connection, err = pgconn.Connect(c.Context(), c.server.URL())
	return err
}

func codeOf(err error) string {
	if report, isReport := errors.AsType[*pgconn.PgError](err); isReport {
		return report.Code
	}
	return ""
}

// play takes at least one step, and finishes the one under way when busy ends.
func (c *client) play(busy context.Context, r role) {
	defer func() { _ = c.connection.Close(context.WithoutCancel(busy)) }()
	for isLast := false; !isLast && !c.Failed(); isLast = busy.Err() != nil {
		select {
		case <-busy.Done():
		case <-time.After(time.Duration(c.random.Int64N(int64(r.pause)))):
		}
		switch err := r.step(c); {
		case err == nil:
			c.count(r.name)
		case slices.Contains(excused, codeOf(err)):
			c.count(r.name + " " + codeOf(err))
			_, _ = c.rows("ROLLBACK") // the next step would meet a failure
		default:
			c.Errorf("%s, client %d: %v", r.name, c.id, err)
		}
	}
}

// rows returns those of all the statements, with a bar between values.
func (c *client) rows(format string, args ...any) (rows []string, _ error) {
	const hang = 3 * time.Minute
	ctx, cancel := context.WithTimeout(c.Context(), hang)
	defer cancel()
	results, err := c.connection.Exec(ctx, fmt.Sprintf(format, args...)).ReadAll()
	for _, result := range results {
		for _, row := range result.Rows {
			rows = append(rows, string(bytes.Join(row, []byte("|"))))
		}
	}
	return rows, err
}

func (c *client) expect(wanted []string, format string, args ...any) error {
	found, err := c.rows(format, args...)
	if err == nil && !slices.Equal(found, wanted) {
		return fmt.Errorf("%s gave %v, not %v", fmt.Sprintf(format, args...), found, wanted)
	}
	return err
}
