package lance

import (
	"fmt"
	"math"
	"sync"

	"github.com/google/uuid"

	"lancegate/internal/sqlerr"
)

// Sequences hands out the numbers of serial and identity columns within one server, so that its own transactions
// never take the same. Servers do not coordinate: of two that take the same number, the later commit fails.
type Sequences struct {
	lock sync.Mutex
	// server is random, and signs the marks that this server commits.
	server string
	last   map[string]int64
}

// mark is a sequence's entry in the table's configuration, under markPrefix and its id. It is part of the stored format.
type mark struct {
	// last is the highest number committed. server wrote the mark, and others is the highest from any other.
	last, others int64
	server       string
}

const (
	markPrefix = "lancegate:sequence:"
	markLayout = "%d %d %s"
)

func parseMark(text string) (m mark, _ error) {
	if _, err := fmt.Sscanf(text, markLayout, &m.last, &m.others, &m.server); err != nil && text != "" {
		return m, sqlerr.Corrupt("the state of a sequence, %q, does not parse", text)
	}
	return m, nil
}

// Numbers is one change's use of a sequence.
type Numbers struct {
	shared *Sequences
	id     string
	// lowest and highest bound what it has taken, and are 0 before that. The lock of shared guards them.
	lowest, highest int64
}

// Next takes a number. It may run concurrently.
func (n *Numbers) Next() (int64, error) {
	n.shared.lock.Lock()
	defer n.shared.lock.Unlock()
	if n.shared.last[n.id] == math.MaxInt64 {
		return 0, sqlerr.New(sqlerr.SequenceGeneratorLimitExceeded, "a sequence has reached the largest bigint")
	}
	n.shared.last[n.id]++
	if n.highest = n.shared.last[n.id]; n.lowest == 0 {
		n.lowest = n.highest
	}
	return n.highest, nil
}

// record raises the mark to the numbers taken, unless another server may have committed one of them.
func (n *Numbers) record(config map[string]string) error {
	n.shared.lock.Lock()
	defer n.shared.lock.Unlock()
	m, err := parseMark(config[markPrefix+n.id])
	if err != nil || n.lowest == 0 {
		return err
	} else if m.server != n.shared.server {
		m.others = m.last
	}
	if m.others >= n.lowest {
		return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access: another server has taken the same numbers from a sequence").
			WithHint("Run the transaction again.")
	}
	config[markPrefix+n.id] = fmt.Sprintf(markLayout, max(m.last, n.highest), m.others, n.shared.server)
	return nil
}

// UseSequences returns the change's use of each of its table's sequences, by id.
func (c *Change) UseSequences(shared *Sequences) (map[string]*Numbers, error) {
	var all map[string]*Numbers
	for _, column := range c.Definition.Columns {
		id, committed := column.Sequence.ID, mark{}
		if id == "" {
			continue
		} else if c.from != nil {
			var err error
			if committed, err = parseMark(c.from.Config(markPrefix + id)); err != nil {
				return nil, err
			}
		}
		if shared.skipTo(id, max(committed.last, column.Sequence.Start-1)); all == nil {
			all = map[string]*Numbers{}
		}
		all[id] = &Numbers{shared: shared, id: id}
	}
	c.draft.Configure = func(config map[string]string) error {
		for _, numbers := range all {
			if err := numbers.record(config); err != nil {
				return err
			}
		}
		return nil
	}
	return all, nil
}

func (s *Sequences) skipTo(id string, last int64) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.last == nil {
		s.last, s.server = map[string]int64{}, uuid.NewString()
	}
	s.last[id] = max(s.last[id], last)
}
