// Package console is a session's client that has standard streams in place of a socket.
package console

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/session"
	"lancegate/internal/sqlerr"
)

// Streams is where a console reads and writes.
type Streams struct {
	// In holds the data of COPY FROM STDIN. It is nil if the statements came from there.
	In       io.Reader
	Out, Err io.Writer
}

// Console is one session. It is used by one goroutine, and must be closed.
type Console struct {
	Session *session.Session
	streams Streams
	out     *bufio.Writer
	// copiedOut is set once the current statement has written COPY data, which no tag may follow.
	copiedOut bool

	mutex  sync.Mutex
	cancel context.CancelCauseFunc
	copyIn *io.PipeReader
}

// Open starts a session.
func Open(sessions *session.Manager, streams Streams) (_ *Console, err error) {
	c := &Console{streams: streams, out: bufio.NewWriterSize(streams.Out, 64<<10)}
	c.Session, err = sessions.Connect(map[string]string{"user": "lancegate", "application_name": "lancegate"}, 1, c)
	return c, err
}

// Close rolls back what is not committed.
func (c *Console) Close(ctx context.Context) { c.Session.Close(context.WithoutCancel(ctx)) }

// Run runs statements as one query message does: in one implicit transaction, up to the first error.
func (c *Console) Run(ctx context.Context, text string, format Format) error {
	var statements []*session.Statement
	err := c.attempt(ctx, func(context.Context) (err error) {
		if err = pgtypes.CheckEncoding(text); err == nil {
			statements, err = c.Session.Parse(text)
		}
		return err
	})
	for i := 0; i < len(statements) && err == nil; i++ {
		err = c.attempt(ctx, func(ctx context.Context) error {
			return c.runStatement(ctx, text, statements[i], format, i == len(statements)-1)
		})
	}
	if err == nil && c.Session.Status() != session.Idle {
		c.Session.Fail(context.WithoutCancel(ctx))
		return sqlerr.New(sqlerr.ActiveTransaction, "the statements ended inside a transaction, which was rolled back").WithHint("End them with COMMIT or ROLLBACK.")
	}
	return err
}

// attempt gives work the statement timeout, and rolls back if it fails.
func (c *Console) attempt(parent context.Context, work func(ctx context.Context) error) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	if timeout := c.Session.Timeout(); timeout > 0 {
		defer time.AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) }).Stop()
	}
	c.mutex.Lock()
	c.cancel = cancel
	c.mutex.Unlock()
	defer context.AfterFunc(ctx, c.endCopyIn)()
	defer c.endCopyIn()
	err := ctx.Err()
	if err == nil {
		err = sqlerr.Guard(func() error { return work(ctx) })
	}
	if err == nil {
		return nil
	} else if sqlerr.Is(err, sqlerr.QueryCanceled) && ctx.Err() != nil {
		err = cmp.Or(parent.Err(), context.Cause(ctx))
	}
	_ = c.out.Flush() // the statement's own error matters more
	c.Session.Fail(context.WithoutCancel(ctx))
	return sqlerr.From(err)
}

func (c *Console) runStatement(ctx context.Context, text string, statement *session.Statement, format Format, isLast bool) error {
	c.copiedOut = false
	prepared, result, err := c.start(ctx, text, statement)
	if err != nil {
		return err
	}
	var rows uint64
	if result.Rows != nil {
		env := c.Session.Env()
		printer := format.printer(c.out, prepared.Output, &env)
		if err := fastpath.Drain(ctx, result.Rows, func(row []pgtypes.Value) error {
			rows++
			return printer.row(row)
		}); err != nil {
			return err
		}
		printer.end()
	}
	// Output that cannot be written fails the transaction, and the last tag follows the commit.
	if err = c.out.Flush(); err == nil {
		err = ctx.Err()
	}
	if err == nil && isLast {
		err = c.Session.Sync(ctx)
	}
	if err != nil || format != Table || prepared.Output != nil || c.copiedOut {
		return err
	}
	if result.Counted {
		result.Tag += " " + strconv.FormatUint(rows, 10)
	}
	_, _ = c.out.WriteString(result.Tag + "\n") // Flush reports a failure
	return c.out.Flush()
}

func (c *Console) start(ctx context.Context, text string, statement *session.Statement) (*session.Prepared, session.Result, error) {
	prepared, err := c.Session.Prepare(ctx, text, statement, nil)
	if err != nil {
		return nil, session.Result{}, err
	} else if len(prepared.Params) > 0 {
		return nil, session.Result{}, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", len(prepared.Params))
	}
	result, err := c.Session.Execute(ctx, prepared, nil)
	return prepared, result, err
}

func (c *Console) query(ctx context.Context, text string) (session.Result, error) {
	statements, err := c.Session.Parse(text)
	if err != nil {
		return session.Result{}, err
	}
	_, result, err := c.start(ctx, text, statements[0])
	return result, err
}

// Value returns the first value of a query's result, and leaves the transaction open.
func (c *Console) Value(ctx context.Context, query string) (pgtypes.Value, error) {
	result, err := c.query(ctx, query)
	if err != nil {
		return pgtypes.Null, err
	}
	defer result.Rows.Close()
	row, err := result.Rows.Next(ctx)
	if err != nil {
		return pgtypes.Null, err
	}
	return row[0].Detached(), nil
}

// Each runs one query as a transaction of its own. A row lasts until yield returns.
func (c *Console) Each(ctx context.Context, query string, yield func(row []pgtypes.Value)) error {
	return c.attempt(ctx, func(ctx context.Context) error {
		result, err := c.query(ctx, query)
		if err == nil {
			err = fastpath.Drain(ctx, result.Rows, func(row []pgtypes.Value) error { yield(row); return nil })
		}
		if err != nil {
			return err
		}
		return c.Session.Sync(ctx)
	})
}

// Notice implements session.Client.
func (c *Console) Notice(severity string, notice *sqlerr.Error) {
	_, _ = io.WriteString(c.streams.Err, Describe(severity, notice, "")) // there is nowhere else to say it
}

// CopyIn implements session.Client. The pipe lets a statement end while the input is silent.
func (c *Console) CopyIn(bool, int) (io.Reader, error) {
	input := c.streams.In
	if input == nil {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "standard input has already been read").
			WithHint("Give the statements as an argument or with --file, with one COPY FROM STDIN at most.")
	}
	reader, writer := io.Pipe()
	c.mutex.Lock()
	c.copyIn, c.streams.In = reader, nil
	c.mutex.Unlock()
	go func() {
		_, err := io.Copy(writer, input)
		writer.CloseWithError(err)
	}()
	return interruptible{reader}, nil
}

// interruptible reports a pipe that endCopyIn has closed as a cancelled statement.
type interruptible struct{ pipe *io.PipeReader }

func (r interruptible) Read(into []byte) (int, error) {
	n, err := r.pipe.Read(into)
	if err == io.ErrClosedPipe { //nolint:errorlint // a pipe never wraps it
		err = context.Canceled
	}
	return n, err
}

func (c *Console) endCopyIn() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.copyIn != nil {
		_ = c.copyIn.Close() // it never fails
	}
}

// CopyOut implements session.Client.
func (c *Console) CopyOut(bool, int) io.WriteCloser {
	c.copiedOut = true
	return flushOnClose{c.out}
}

type flushOnClose struct{ *bufio.Writer }

func (w flushOnClose) Close() error { return w.Flush() }

// Portal implements session.Client. Only the protocol has portals.
func (c *Console) Portal(string) (session.Rows, []plan.Output) { return nil, nil }

// ClosePortal implements session.Client.
func (c *Console) ClosePortal(string) {}

// ClosePortals implements session.Client.
func (c *Console) ClosePortals(uint64) {}

// Addresses implements session.Client. A console has none.
func (c *Console) Addresses() (none [2]netip.AddrPort) { return none }

// Terminate implements session.Client. A failed statement ends the run.
func (c *Console) Terminate() { c.Interrupt(context.Canceled) }

// Interrupt implements session.Client.
func (c *Console) Interrupt(cause error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.cancel != nil {
		c.cancel(cause)
	}
}
