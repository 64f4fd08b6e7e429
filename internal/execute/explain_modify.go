package execute

import (
	"strings"
	"time"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// Sink gets the rows of a statement that EXPLAIN analyses.
type Sink struct {
	Take   func(row []pgtypes.Value) error
	Finish func() error
}

// EachListed visits the rows of a statement that has no query. Its subqueries must have run.
func (r *Run) EachListed(command *plan.Modify, visit func(row []pgtypes.Value) error) (err error) {
	frame, row := expr.Frame{Env: &r.Env}, make([]pgtypes.Value, len(command.Rows[0]))
	for i := 0; i < len(command.Rows) && err == nil; i++ {
		if err = frame.EvalAll(command.Rows[i], row); err == nil {
			err = visit(row)
		}
	}
	return err
}

func (r *Run) traceListed(options *plan.Explain, sink Sink) (node *explain.Node, elapsed time.Duration, err error) {
	rows, start := options.Modify.Rows, time.Now()
	node = explain.Above(map[bool]string{true: "Result", false: "Values Scan"}[len(rows) == 1], float64(len(rows)))
	if node.Total = node.Rows * explain.RowCost; options.Analyze {
		err = r.EachListed(options.Modify, sink.Take)
		node.Actual, elapsed = once(len(rows), time.Since(start)), time.Since(start)
	}
	return node, elapsed, err
}

func once(rows int, elapsed time.Duration) *explain.Actual {
	actual := &explain.Actual{}
	actual.Loops.Add(1)
	actual.Record(rows, elapsed, true)
	return actual
}

// describeChange returns the step that writes the rows of another. It took all of the running time.
func describeChange(command *plan.Modify, input *explain.Node, running time.Duration) *explain.Node {
	verb, table := strings.Fields(command.Tag)[0], command.Target.Definition
	node := explain.Above(verb[:1]+strings.ToLower(verb[1:])+" on "+expr.Identifier(table.Name.Table), 0, input)
	if node.Rows, node.Width, node.Actual = 0, 0, once(0, running); command.OnConflict != nil {
		node.With("Conflict Resolution", map[bool]string{true: "UPDATE", false: "NOTHING"}[command.OnConflict.Updates])
	}
	return node
}
