package lance

import (
	"fmt"
	"sync"

	"github.com/google/uuid"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/table"
)

// Sequences hands out the numbers of serial and identity columns within one server, so that its own transactions
// never take the same. Servers do not coordinate: of two that take the same number, the later commit fails.
type Sequences struct {
	// lock also guards every Numbering of the server.
	lock sync.Mutex
	// server is random, and signs the marks that this server commits.
	server string
	// last holds the highest number taken in each run.
	last map[string]*int64
}

// counterOf returns the highest number taken in a run, which is at least what is known of it.
func (s *Sequences) counterOf(known tabledef.Progress) *int64 {
	if s.last == nil {
		s.last, s.server = map[string]*int64{}, uuid.NewString()
	}
	if s.last[known.Run] == nil {
		s.last[known.Run] = new(int64)
	}
	last := s.last[known.Run]
	*last = max(*last, known.Last)
	return last
}

// mark is a sequence's entry in the table's configuration, under markPrefix and its id. It is part of the stored format.
type mark struct {
	tabledef.Progress
	// server wrote the mark, and others is the highest number of the run from any other.
	others int64
	server string
}

const (
	markPrefix = "lancegate:sequence:"
	markLayout = "%d %d %s %s %d"
)

// parseMark takes "" for a sequence that has not been used. Its first run has its own id.
func parseMark(text string, sequence tabledef.Sequence) (mark, error) {
	m := mark{Progress: tabledef.Progress{Run: sequence.ID, First: sequence.Start, Last: sequence.Start - 1}}
	if read, err := fmt.Sscanf(text, markLayout, &m.Last, &m.others, &m.server, &m.Run, &m.First); err != nil && text != "" && read != 3 {
		return m, sqlerr.Corrupt("the state of a sequence, %q, does not parse", text)
	}
	return m, nil
}

// countersOf returns the sequences of a table as a version has them, which is nil for a new table.
func countersOf(definition *tabledef.Table, version *table.Snapshot) (counters []tabledef.Counter, failure error) {
	for _, column := range definition.Columns {
		stored := ""
		if column.Sequence.ID == "" {
			continue
		} else if version != nil {
			stored = version.Config(markPrefix + column.Sequence.ID)
		}
		m, err := parseMark(stored, column.Sequence)
		if counters = append(counters, tabledef.Counter{Table: definition.Name, Column: column, Progress: m.Progress}); err != nil {
			failure = err
		}
	}
	return counters, failure
}
