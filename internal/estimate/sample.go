// Package estimate tells EXPLAIN how many rows a filter leaves and how many values a column has, from
// samples that are read once for each version of a table. postgres_fdw asks several times for each query.
package estimate

import (
	"context"
	"math/rand/v2"
	"slices"
	"weak"

	"github.com/maypok86/otter/v2"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/parallel"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// A sample is short runs of rows from all over the table. Many runs resolve a range of a sorted column, and
// neighbours show how often its value changes.
const (
	sampleRuns = 256
	runRows    = 8
	// keptBytes bounds all samples together.
	keptBytes = 64 << 20
)

// Samples holds those of a server. It may be shared.
type Samples struct {
	kept *otter.Cache[sampleKey, *sample]
}

// sampleKey knows a version of a table by the definition that its source holds.
type sampleKey struct {
	table  weak.Pointer[tabledef.Table]
	column int
}

// sample holds a column's values in the same rows as every other column's, and the run of each.
type sample struct {
	values []pgtypes.Value
	runs   []int
}

// NewSamples returns none yet.
func NewSamples() *Samples {
	return &Samples{kept: otter.Must(&otter.Options[sampleKey, *sample]{
		MaximumWeight: keptBytes,
		Weigher: func(_ sampleKey, s *sample) uint32 {
			size := pgtypes.ValueOverhead
			for _, v := range s.values {
				size += pgtypes.ValueOverhead + v.Size()
			}
			return uint32(min(size, keptBytes))
		},
	})}
}

// Table estimates for one source, within one statement.
type Table struct {
	samples *Samples
	// storage is nil for a source that cannot be sampled.
	storage pushdown.Storage
	env     *expr.Env
	rows    float64
}

// Of returns the estimates for a source with some number of rows.
func (s *Samples) Of(source pushdown.Source, rows int64, env *expr.Env) *Table {
	if extended, ok := source.(interface{ Stored() pushdown.Source }); ok {
		source = extended.Stored()
	}
	storage, _ := source.(pushdown.Storage)
	return &Table{samples: s, storage: storage, env: env, rows: float64(max(rows, 1))}
}

// canTry reports whether an expression can be computed on the sample, cheaply and without effects.
func (t *Table) canTry(n *expr.Node) bool {
	return t.storage != nil && n.Find(func(n *expr.Node) bool {
		if n.Kind == expr.Column {
			return n.Index >= len(t.storage.Definition().Columns) || n.Type.IsVector() || n.Type.Is(pgtypes.Bytea)
		}
		return n.Kind == expr.Subquery || n.Kind == expr.Call && n.Function.Volatile
	}) == nil
}

// frame returns one over the sampled rows that some expressions can be computed in, and the run of each row.
// There are none if they read no column, or if a column cannot be read: that is left to fail in the query.
func (t *Table) frame(ctx context.Context, nodes ...*expr.Node) (frame *expr.Frame, runs []int) {
	frame = &expr.Frame{Env: t.env, Readers: make([]pgtypes.Reader, len(t.storage.Definition().Columns))}
	for _, column := range expr.Columns(nil, nodes...) {
		key := sampleKey{table: weak.Make(t.storage.Definition()), column: column}
		found, isKept := t.samples.kept.GetIfPresent(key)
		if !isKept {
			var err error
			if found, err = read(ctx, t.storage, column); err != nil {
				return nil, nil
			}
			t.samples.kept.Set(key, found)
		}
		if runs == nil || len(found.runs) < len(runs) {
			runs = found.runs
		}
		frame.Readers[column] = func(row int) (pgtypes.Value, error) { return found.values[row], nil }
	}
	return frame, runs
}

func read(ctx context.Context, storage pushdown.Storage, column int) (*sample, error) {
	splits, err := storage.Splits(ctx, []int{column})
	if err != nil {
		return nil, err
	}
	starts := make([]int, len(splits)+1)
	for i, split := range splits {
		_, rows := split.Span()
		starts[i+1] = starts[i] + rows
	}
	stride, parts := max(starts[len(splits)]/sampleRuns, runRows), make([]sample, len(splits))
	err = parallel.For(ctx, len(splits), func(_, i int) error {
		return parts[i].fill(ctx, splits[i], column, expr.TypeOf(storage.Definition().Columns[column]), starts[i], stride)
	})
	whole := &sample{runs: []int{}}
	for _, part := range parts {
		whole.values, whole.runs = append(whole.values, part.values...), append(whole.runs, part.runs...)
	}
	return whole, err
}

// fill takes the live rows of one run in each stride of the table, in which the split begins at row start.
// A run's place in its stride is random, so that it keeps in step with no pattern, but is always the same.
func (s *sample) fill(ctx context.Context, split pushdown.Split, column int, t pgtypes.Type, start, stride int) error {
	var picks []int32
	_, size := split.Span()
	for run := start / stride; run*stride < start+size; run++ {
		first := run*stride + rand.New(rand.NewPCG(uint64(run), 0)).IntN(stride-runRows+1) - start
		for row := max(first, 0); row < min(first+runRows, size); row++ {
			picks = append(picks, int32(row))
		}
	}
	if picks == nil {
		return nil
	}
	live, err := split.Live(ctx)
	if live != nil {
		picks = slices.DeleteFunc(picks, func(row int32) bool { _, isLive := slices.BinarySearch(live, row); return !isLive })
	}
	if err != nil || len(picks) == 0 {
		return err
	}
	var batch columnar.Batch
	if picker, canPick := split.(pushdown.Picker); canPick {
		batch, err = picker.Pick(ctx, []int{column}, picks, nil)
	} else if batch, err = split.Read(ctx, []int{column}, false); err == nil {
		batch, err = batch.Take(picks)
	}
	if err != nil {
		return err
	}
	reader := pgtypes.NewReader(batch.Columns[0], t)
	for i, row := range picks {
		v, err := reader(i)
		if err != nil {
			return err
		}
		s.values, s.runs = append(s.values, v.Detached()), append(s.runs, (start+int(row))/stride)
	}
	return nil
}
