package program

import (
	"context"
	"math"
	"slices"
	"time"

	"lancegate/internal/columnar"
	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/pushdown"
)

// tableScan is the scan of a table, which gains a column whenever the query needs another.
type tableScan struct {
	*plan.Table
	scan *Scan
}

func (p *printer) table(table *plan.Table, conditions []*expr.Node) source {
	run, filter := p.run, p.frame.Fold(table.Local(expr.AllOf(conditions)))
	lake, trace := run.Sources[table.Relation.Position], &fastpath.Trace{}
	request := pushdown.Request{Filter: filter, Env: &run.Env, Limit: pushdown.NoLimit}
	scan := &Scan{Columns: []Column{{Name: p.name()}}, Env: &run.Env}
	scan.Size, scan.Examined = p.estimate(lake, request, table != p.unjoined)
	scan.Batches = func(ctx context.Context, columns []int) (pushdown.Stream, error) {
		request := request
		if request.Columns = columns; p.Traced {
			request.Stats, ctx = &trace.Stats, lake.Observe(ctx, &trace.Stats)
		}
		access, err := pushdown.Plan(ctx, lake, &request)
		if err != nil {
			return nil, err
		}
		stream, err := access.Open(ctx)
		if err != nil || !p.Traced {
			return stream, err
		}
		trace.Source().Loops.Add(1)
		return &measuredStream{Stream: stream, into: trace.Source()}, nil
	}
	p.offer(table, scan)
	return source{from: p.scanItem(scan), where: advertiseFilter(scan), step: func(ctx context.Context) (*explain.Node, error) {
		node, err := run.Describe(ctx, fastpath.Prepare(&plan.Simple{From: table.Relation, Filter: filter, Targets: scan.values()}), trace)
		if reason := p.unsearched[table]; reason != "" && err == nil {
			node.With("Reason", reason)
		}
		return node, err
	}}
}

// offer makes a scan the source of a table's columns.
func (p *printer) offer(table *plan.Table, scan *Scan) {
	scanned := &tableScan{Table: table, scan: scan}
	for _, column := range table.Columns {
		p.tables[column.Index] = scanned
	}
}

// values returns what a scan takes from its table, once printing is done.
func (s *Scan) values() (values []*expr.Node) {
	for _, column := range s.Columns {
		if column.Value != nil {
			values = append(values, column.Value)
		}
	}
	return values
}

// assumedShare is the share of rows that DuckDB expects any filter to pass.
const assumedShare = 0.2

// advertiseFilter lets DuckDB know that a scan holds only a part of its table, and returns the conditions that do so.
// Without them it takes every key of the other side of a join to find a match, and so sees no reason to join with
// this scan early. It has no way to hear of a filter but to run one, so it gets a column that is always true,
// on a size that is raised to make up for it.
func advertiseFilter(scan *Scan) []string {
	if float64(scan.Size) >= math.Sqrt(assumedShare)*float64(scan.Examined) {
		return nil
	}
	scan.Size = int64(float64(scan.Size) / assumedShare)
	return []string{scan.Columns[0].Name}
}

// estimate returns about how many rows a request gives, by which DuckDB orders joins, and how many it reads.
func (p *printer) estimate(lake pushdown.Source, request pushdown.Request, isJoined bool) (size, examined int64) {
	access, err := lake.Plan(p.ctx, &request)
	if p.fail(err); !isJoined {
		return access.ExaminedRows, access.ExaminedRows
	}
	share, err := pushdown.Selectivity(p.ctx, lake, &request)
	p.fail(err)
	return int64(math.Ceil(float64(access.TableRows) * share)), access.ExaminedRows
}

// scanned returns the column of a scan that holds an expression over its table.
func (p *printer) scanned(table *tableScan, n *expr.Node) operand {
	value, scan := table.Local(n), table.scan
	at := slices.IndexFunc(scan.Columns, func(c Column) bool { return expr.Equal(c.Value, value) })
	if at < 0 {
		column := Column{Name: p.name(), Form: formOf(n.Type), Value: value}
		if precision, scale := n.Type.PrecisionAndScale(); isNumeric(n.Type) && n.Type.Mod >= 0 && precision <= wideDigits && scale >= 0 && scale <= precision {
			column.Form, column.Precision, column.Scale = Decimal, int(precision), int(scale)
		}
		at, scan.Columns = len(scan.Columns), append(scan.Columns, column)
	}
	column := scan.Columns[at]
	return operand{t: n.Type, form: column.Form, precision: column.Precision, scale: column.Scale}.named(column.Name)
}

func (p *printer) position(table *tableScan) operand {
	column := Column{Name: p.name(), Form: Int64, IsPosition: true}
	table.scan.Columns = append(table.scan.Columns, column)
	return operand{t: pgtypes.Int8, form: Int64}.named(column.Name)
}

// scannedDistance has the scan compute the distance between a column and a constant, so that the vectors
// never enter DuckDB. That cannot fail, and is NULL for NULL, so it does not matter on which rows it runs.
func (p *printer) scannedDistance(n *expr.Node) (operand, bool) {
	for side, column := range n.Args {
		query := n.Args[1-side]
		if column.Kind != expr.Column || query.Kind != expr.Const || query.Value.Null || len(query.Value.Vector()) != int(column.Type.Mod) {
			continue
		}
		if _, isBound := p.columns[column.Index]; !isBound && p.tables[column.Index] != nil {
			return p.scanned(p.tables[column.Index], n), true
		}
	}
	return operand{}, false
}

type measuredStream struct {
	pushdown.Stream
	into    *explain.Actual
	started bool
}

func (m *measuredStream) Next(ctx context.Context) (columnar.Batch, error) {
	start := time.Now()
	batch, err := m.Stream.Next(ctx)
	m.into.Record(batch.Rows, time.Since(start), !m.started)
	m.started = true
	return batch, err
}
