package system

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

func TestCollidingOIDsStayUniqueAndFewMove(t *testing.T) {
	// 10,000 keys in so small a range collide some hundreds of times.
	crowded, keys := oidRange{1 << 17}, make([]string, 10_000)
	for i := range keys {
		keys[i] = fmt.Sprintf("t%05d", i)
	}
	oids, moved := crowded.assign(keys), 0
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(oids))), len(keys))
	for i, key := range keys {
		require.True(t, crowded.holds(oids[i]))
		if alone := crowded.assign([]string{key})[0]; alone != oids[i] {
			require.Contains(t, oids[:i], alone, "%s moved, but no earlier key has its oid", key)
			moved++
		}
	}
	assert.InDelta(t, 380, moved, 100)
}

// Clients may keep an oid, so the hash is part of the public surface.
func TestOIDOfATableNeverChanges(t *testing.T) {
	assert.Equal(t, []uint32{1193586948}, tableOIDs.assign([]string{keyOf(tabledef.Name{Schema: Public, Table: "t"})}))
}

func TestDataFilesAgreeWithTheCode(t *testing.T) {
	for _, info := range pgtypes.All() {
		listed := types().byOID[info.OID]
		require.NotNil(t, listed, info.Name)
		assert.Equal(t, []any{info.Name, info.SQLName, int(info.Size)}, []any{listed.name, listed.sqlName, listed.size})
	}
	for _, r := range builtIn().all {
		for _, column := range r.columns() {
			assert.NotNil(t, expr.TypeOf(column).Info(), "%s.%s", r.name, column.Name)
		}
	}
	for name := range allFillers() {
		assert.True(t, slices.ContainsFunc(builtIn().all, func(r *relation) bool { return r.name.Table == name }), name)
	}
	for names := range records("zones") {
		for _, name := range names {
			_, known := pgtypes.LoadZone(name)
			assert.True(t, known, name)
		}
	}
}

// countingLake has three tables, each with one column and one index.
type countingLake struct{ listed, opened atomic.Int32 }

func (l *countingLake) List(context.Context) (Contents, error) {
	l.listed.Add(1)
	return Contents{Tables: []tabledef.Name{{Schema: Public, Table: "a"}, {Schema: Public, Table: "b"}, {Schema: Public, Table: "c"}}}, nil
}

func (l *countingLake) ListOwn(ctx context.Context) (Contents, error) { return l.List(ctx) }

func (l *countingLake) Exists(context.Context, tabledef.Name) (bool, error) { return true, nil }

func (l *countingLake) History(context.Context, tabledef.Name) (tabledef.History, error) {
	return nil, nil
}

func (l *countingLake) Summary(_ context.Context, name tabledef.Name) (*tabledef.Summary, error) {
	l.opened.Add(1)
	return &tabledef.Summary{
		Table:   &tabledef.Table{Name: name, Columns: []tabledef.Column{{Name: "v", TypeOID: pgtypes.Vector.OID, TypeMod: 2}}},
		Indexes: []tabledef.Index{{Name: "v_idx", Method: tabledef.VectorIndex, Keys: []int{0}}},
	}, nil
}

// count scans one column of a relation, under the condition that another equals a value.
func count(t *testing.T, snapshot *Snapshot, name tabledef.Name, column, tested string, wanted pgtypes.Value) (rows int) {
	t.Helper()
	relation := Open(name).(*source)
	at := relation.definition.Position(tested)
	of := expr.TypeOf(relation.definition.Columns[at])
	equal := expr.Resolve(expr.Overloads("=", expr.OperatorForm), []pgtypes.Type{of, of})[0]
	assert.NoError(t, relation.scan(t.Context(), &pushdown.Request{
		Columns: []int{relation.definition.Position(column)}, Limit: pushdown.NoLimit,
		Filter: equal.Apply(&expr.Node{Kind: expr.Column, Type: of, Index: at}, expr.Constant(of, wanted)),
		Env:    &expr.Env{Env: pgtypes.Env{Names: snapshot, Now: time.Now()}},
	}, func([]pgtypes.Value) error { rows++; return nil }))
	return rows
}

func TestTablesAreOpenedOnlyAsNeededAndOnce(t *testing.T) {
	class, attribute := tabledef.Name{Schema: Catalog, Table: "pg_class"}, tabledef.Name{Schema: Catalog, Table: "pg_attribute"}
	oidOfA := pgtypes.Value{Int: int64(tableOIDs.assign([]string{keyOf(tabledef.Name{Schema: Public, Table: "a"})})[0])}
	for _, c := range []struct {
		relation       tabledef.Name
		column, tested string
		wanted         pgtypes.Value
		rows, opened   int
	}{
		{tabledef.Name{Schema: Catalog, Table: "pg_tables"}, "tablename", "schemaname", pgtypes.Value{Text: Public}, 3, 0},
		{tabledef.Name{Schema: Standard, Table: "columns"}, "column_name", "table_name", pgtypes.Value{Text: "b"}, 1, 1},
		{class, "relname", "oid", oidOfA, 1, 0},
		{class, "reltuples", "oid", oidOfA, 1, 1},
		{class, "relname", "relkind", pgtypes.Value{Text: "f"}, 0, 0},
		{class, "relname", "relkind", pgtypes.Value{Text: "S"}, 0, 3},
		{class, "oid", "relname", pgtypes.Value{Text: "v_idx"}, 3, 3},
		{attribute, "attname", "attrelid", oidOfA, 1, 1},
		{attribute, "attrelid", "attname", pgtypes.Value{Text: "v"}, 6, 3},
	} {
		lake := new(countingLake)
		snapshot := &Snapshot{Lake: lake, Known: new(KnownOIDs)}
		var scans sync.WaitGroup
		for range 4 {
			scans.Go(func() { assert.Equal(t, c.rows, count(t, snapshot, c.relation, c.column, c.tested, c.wanted), "%v", c) })
		}
		scans.Wait()
		assert.EqualValues(t, 1, lake.listed.Load(), "%v", c)
		assert.EqualValues(t, c.opened, lake.opened.Load(), "%v", c)
	}
}

// Whatever a reg* type accepts, it must write in a form that names the same object.
func FuzzNames(f *testing.F) {
	for _, seed := range []string{`a`, `"public" . B`, `pg_catalog.pg_am`, `x.y.z.w`, `"`, `abs(int4)`, `-(none, numeric(3,1))`, `public.<->(vector,vector)`, `bit varying[]`, `"C"`} {
		f.Add(seed)
	}
	snapshot := &Snapshot{Lake: new(countingLake), Known: new(KnownOIDs), Session: Session{User: "a", SearchPath: []string{Public}}}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range pgtypes.NamedOIDs() {
			if oid, err := snapshot.OIDOf(kind, text); err == nil {
				again, err := snapshot.OIDOf(kind, snapshot.NameOf(kind, oid))
				require.NoError(t, err)
				require.Equal(t, oid, again)
			}
		}
	})
}

func (*countingLake) Prewarm(context.Context, tabledef.Name, string) (int64, bool, error) {
	return 0, true, nil
}

func (*countingLake) Inspect(context.Context, tabledef.Name, float64, bool) ([]tabledef.IndexHealth, error) {
	return nil, nil
}
