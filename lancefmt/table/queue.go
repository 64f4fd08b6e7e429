package table

import (
	"context"
	"errors"
	"slices"
	"sync"

	"lancegate/internal/sqlerr"
)

// Queue commits one process's drafts of each table in turn. Those that arrive during a commit share the
// next version, so nobody waits for company. The zero value is ready for use, by any number of goroutines.
type Queue struct {
	lock sync.Mutex
	// lines has no empty entry. The owner of a line's first ticket is the one who commits.
	lines map[Table][]*ticket
}

// ticket is a draft's place in a line.
type ticket struct {
	draft *Draft
	// isShared is set if the draft may be part of another's version.
	isShared bool
	// isTaken is set while the draft is in the hands of the committer. The queue's lock guards it.
	isTaken bool
	// outcome gets errTurn at most once, or else the result of the commit.
	outcome chan error
}

var (
	// errTurn tells a waiting owner that its ticket is now the first.
	errTurn = errors.New("it is this draft's turn")
	// errDeferred is the outcome of a draft that must wait for a later version.
	errDeferred = errors.New("the draft clashes with one before it")
)

// Commit is Draft.Commit. Once another goroutine has begun to commit the draft, it waits for the outcome even if ctx ends.
func (q *Queue) Commit(ctx context.Context, d *Draft) error {
	if err := d.finishRows(ctx); err != nil {
		return err
	} else if d.changesOnlyRows() && !d.changesRows() {
		return nil
	}
	mine := &ticket{draft: d, isShared: d.mayShare(), outcome: make(chan error, 1)}
	if err := q.await(ctx, mine); !errors.Is(err, errTurn) {
		return err
	}
	taken := q.take(d.table)
	outcomes := make([]error, len(taken))
	if err := sqlerr.Guard(func() error {
		if len(taken) == 1 {
			return d.Commit(ctx)
		}
		var drafts []*Draft
		for _, t := range taken {
			drafts = append(drafts, t.draft)
		}
		// One statement's cancellation must not fail the others.
		outcomes = commitTogether(context.WithoutCancel(ctx), drafts)
		return nil
	}); err != nil {
		outcomes = slices.Repeat([]error{err}, len(taken))
	}
	q.release(d.table, taken, outcomes)
	return <-mine.outcome
}

// await joins the line, and returns errTurn or the ticket's outcome.
func (q *Queue) await(ctx context.Context, t *ticket) error {
	table := t.draft.table
	q.lock.Lock()
	if q.lines == nil {
		q.lines = map[Table][]*ticket{}
	}
	if q.lines[table] = append(q.lines[table], t); len(q.lines[table]) == 1 {
		t.outcome <- errTurn
	}
	q.lock.Unlock()
	select {
	case err := <-t.outcome:
		return err
	case <-ctx.Done():
	}
	q.lock.Lock()
	at := slices.Index(q.lines[table], t)
	mayLeave := at > 0 && !t.isTaken
	if mayLeave {
		q.lines[table] = slices.Delete(q.lines[table], at, at+1)
	}
	q.lock.Unlock()
	if mayLeave {
		return ctx.Err()
	}
	return <-t.outcome
}

// take returns the first ticket, and those right behind it that may share its version.
func (q *Queue) take(table Table) (taken []*ticket) {
	q.lock.Lock()
	defer q.lock.Unlock()
	for i, t := range q.lines[table] {
		if i > 0 && (!t.isShared || !taken[0].isShared) {
			break
		}
		t.isTaken, taken = true, append(taken, t)
	}
	return taken
}

// release hands out the outcomes, and then the turn. Deferred tickets keep their places.
func (q *Queue) release(table Table, taken []*ticket, outcomes []error) {
	q.lock.Lock()
	defer q.lock.Unlock()
	var line []*ticket
	for i, t := range taken {
		if t.isTaken = false; errors.Is(outcomes[i], errDeferred) {
			line = append(line, t)
		} else {
			t.outcome <- outcomes[i]
		}
	}
	if line = append(line, q.lines[table][len(taken):]...); len(line) == 0 {
		delete(q.lines, table)
		return
	}
	q.lines[table] = line
	line[0].outcome <- errTurn
}
