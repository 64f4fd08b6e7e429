package lance

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Numbering is one session's use of sequences. It implements expr.Sequences.
type Numbering struct {
	Shared *Sequences
	// uses holds those of the transaction, by the sequence's id.
	uses map[string]*use
	// current holds the session's latest number from each sequence, and latest the id of that which gave the very latest.
	current map[string]int64
	latest  string
}

// use is a transaction's part in one run of a sequence.
type use struct {
	// Counter's Last is the highest number that the transaction must commit.
	tabledef.Counter
	shared *int64
	// lowest is the first number that it took, or 0.
	lowest int64
	// isRestart is set if the run is the transaction's own. isDue is set if it must be committed even without rows.
	isRestart, isDue bool
}

func (n *Numbering) locked() (unlock func()) {
	if n.Shared.lock.Lock(); n.uses == nil {
		n.uses = map[string]*use{}
	}
	if n.current == nil {
		n.current = map[string]int64{}
	}
	return n.Shared.lock.Unlock
}

func (n *Numbering) useOf(counter *tabledef.Counter) *use {
	id, shared := counter.Column.Sequence.ID, n.Shared.counterOf(counter.Progress)
	if n.uses[id] == nil {
		n.uses[id] = &use{Counter: *counter, shared: shared}
	}
	return n.uses[id]
}

func (n *Numbering) next(u *use, limit int64) (int64, error) {
	if *u.shared >= limit {
		return 0, sqlerr.New(sqlerr.SequenceGeneratorLimitExceeded, "nextval: reached maximum value of sequence %q (%d)", u.Name().Table, limit)
	}
	*u.shared++
	if u.Last = *u.shared; u.lowest == 0 {
		u.lowest = u.Last
	}
	n.latest, n.current[u.Column.Sequence.ID] = u.Column.Sequence.ID, u.Last
	return u.Last, nil
}

// Next implements expr.Sequences.
func (n *Numbering) Next(id string, limit int64) (int64, error) {
	n.Shared.lock.Lock()
	defer n.Shared.lock.Unlock()
	if n.uses[id] == nil {
		return 0, fmt.Errorf("sequence %s belongs to no table that is being written", id)
	}
	return n.next(n.uses[id], limit)
}

// Take implements expr.Sequences.
func (n *Numbering) Take(counter *tabledef.Counter, limit int64) (int64, error) {
	defer n.locked()()
	u := n.useOf(counter)
	u.isDue = true
	return n.next(u, limit)
}

// Set implements expr.Sequences. Going forwards only skips numbers, and so disturbs no other transaction.
func (n *Numbering) Set(counter *tabledef.Counter, number int64, isCalled bool) {
	defer n.locked()()
	id := counter.Column.Sequence.ID
	if u := n.useOf(counter); isCalled && number >= max(*u.shared, u.First) {
		*u.shared, u.Last, u.isDue, n.current[id] = number, number, true, number
		return
	}
	restarted := &use{Counter: *counter, isRestart: true, isDue: true}
	if restarted.Progress = (tabledef.Progress{Run: uuid.NewString(), First: number, Last: number - 1}); isCalled {
		restarted.Last, n.current[id] = number, number
	}
	restarted.shared, n.uses[id] = n.Shared.counterOf(restarted.Progress), restarted
}

// Peek implements expr.Sequences.
func (n *Numbering) Peek(counter *tabledef.Counter) tabledef.Progress {
	defer n.locked()()
	progress := counter.Progress
	if u := n.uses[counter.Column.Sequence.ID]; u != nil && u.isRestart {
		progress = u.Progress
	}
	progress.Last = *n.Shared.counterOf(progress)
	return progress
}

// Current implements expr.Sequences.
func (n *Numbering) Current(id string) (number int64, ok bool) {
	defer n.locked()()
	if id == "" {
		id = n.latest
	}
	number, ok = n.current[id]
	return number, ok
}

// Forget makes Current fail until the next number is taken.
func (n *Numbering) Forget() {
	defer n.locked()()
	clear(n.current)
}

// Due returns the sequences whose tables must commit even if they get no rows.
func (n *Numbering) Due() (due []tabledef.Counter) {
	defer n.locked()()
	for _, u := range n.uses {
		if u.isDue {
			due = append(due, u.Counter)
		}
	}
	slices.SortFunc(due, func(a, b tabledef.Counter) int { return strings.Compare(a.Table.String(), b.Table.String()) })
	return due
}

// Restarts is a state that Rewind can return to.
type Restarts struct{ uses map[string]*use }

// Mark returns the present state.
func (n *Numbering) Mark() Restarts {
	defer n.locked()()
	return Restarts{uses: maps.Clone(n.uses)}
}

// Rewind undoes the restarts that came after a mark. Numbers that were taken stay so.
func (n *Numbering) Rewind(mark Restarts) {
	defer n.locked()()
	maps.DeleteFunc(n.uses, func(_ string, u *use) bool { return u.isRestart })
	maps.Copy(n.uses, mark.uses)
}

// End forgets the transaction.
func (n *Numbering) End() {
	defer n.locked()()
	clear(n.uses)
}

// record raises the mark of a sequence to the numbers taken, unless another server may have committed one of them.
func (n *Numbering) record(config map[string]string, sequence tabledef.Sequence) error {
	defer n.locked()()
	u := n.uses[sequence.ID]
	m, err := parseMark(config[markPrefix+sequence.ID], sequence)
	switch {
	case err != nil || u == nil || u.lowest == 0 && !u.isDue:
		return err
	case u.isRestart:
		m = mark{Progress: u.Progress}
	case m.server != n.Shared.server:
		m.others = m.Last
	}
	if m.Run != u.Run || u.lowest != 0 && m.others >= u.lowest {
		return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access: sequence %q was restarted, or another server has taken the same numbers", u.Name().Table).
			WithHint("Run the transaction again.")
	}
	config[markPrefix+sequence.ID] = fmt.Sprintf(markLayout, max(m.Last, u.Last), m.others, n.Shared.server, m.Run, m.First)
	return nil
}

// UseSequences lets Next serve the table's sequences, and has the change commit what is taken from them.
func (c *Change) UseSequences(n *Numbering) error {
	counters, err := countersOf(c.Definition, c.from)
	if counters == nil || err != nil {
		return err
	}
	c.draft.Configure = func(config map[string]string) (err error) {
		for i := 0; i < len(counters) && err == nil; i++ {
			err = n.record(config, counters[i].Column.Sequence)
		}
		return err
	}
	defer n.locked()()
	for i := range counters {
		n.useOf(&counters[i])
	}
	return nil
}

// CommitSequences makes the change commit a version even if it has no rows.
func (c *Change) CommitSequences() { c.draft.Reconfigures = true }
