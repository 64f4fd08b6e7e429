package system

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/access"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

var sequenceColumns = []tabledef.Column{
	{Name: "last_value", TypeOID: pgtypes.Int8.OID, TypeMod: -1, NotNull: true},
	{Name: "log_cnt", TypeOID: pgtypes.Int8.OID, TypeMod: -1, NotNull: true},
	{Name: "is_called", TypeOID: pgtypes.Bool.OID, TypeMod: -1, NotNull: true},
}

// sequencesOf takes tables that have their summaries.
func sequencesOf(tables []*relation) *relationSet {
	var (
		sequences []*relation
		keys      []string
	)
	for _, table := range tables {
		for i, counter := range table.summary.value.Counters {
			r := &relation{schemaOID: table.schemaOID, name: counter.Name(), kind: sequenceKind, counter: &table.summary.value.Counters[i], table: table}
			r.exists.set(true)
			r.summary.set(&tabledef.Summary{Table: &tabledef.Table{Name: r.name, Columns: sequenceColumns, IsSequence: true}, Rows: 1})
			sequences, keys = append(sequences, r), append(keys, keyOf(table.name)+"\x00"+counter.Column.Name)
		}
	}
	for i, oid := range sequenceOIDs.assign(keys) {
		sequences[i].oid = oid
	}
	return newRelationSet(sequences)
}

// sequences opens every table.
func (s *Snapshot) sequences(ctx context.Context) (*relationSet, error) {
	return s.numbered.get(func() (*relationSet, error) {
		tables, err := s.opened(ctx)
		if err != nil {
			return nil, err
		}
		return sequencesOf(tables), nil
	})
}

// sequenceNamed takes a name with a schema, and opens only the tables with whose names that starts. It returns nil if there is none.
func (s *Snapshot) sequenceNamed(ctx context.Context, name tabledef.Name) (*relation, error) {
	// keptBytes is the least that the name of a sequence keeps of a long table's, less a character.
	const keptBytes = 25
	if !strings.HasSuffix(name.Table, "_seq") {
		return nil, nil
	} else if known, ok := s.foundSequences.Load(name); ok {
		return known.(*relation), nil
	}
	listed, err := s.listing(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := s.existing(ctx, slices.DeleteFunc(slices.Clone(listed.tables.all), func(table *relation) bool {
		return table.name.Schema != name.Schema || !strings.HasPrefix(name.Table, table.name.Table[:min(len(table.name.Table), keptBytes)])
	}), true)
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(sequencesOf(tables).all, func(r *relation) bool { return r.name != name })
	if len(found) == 0 {
		return nil, nil
	} else if len(found) > 1 {
		return nil, sqlerr.New(sqlerr.AmbiguousAlias, "the sequences of two columns are named %q", name.Table).WithHint("Rename one of the columns.")
	}
	s.foundSequences.Store(name, found[0])
	s.foundSequences.Store(found[0].oid, found[0])
	return found[0], nil
}

func (s *Snapshot) sequenceWith(ctx context.Context, oid uint32) (*relation, error) {
	if known, ok := s.foundSequences.Load(oid); ok {
		return known.(*relation), nil
	}
	all, err := s.sequences(ctx)
	if err != nil {
		return nil, err
	}
	return all.byOID[oid], nil
}

// Counter implements expr.Catalog.
func (s *Snapshot) Counter(ctx context.Context, oid uint32) (*tabledef.Counter, error) {
	r, err := s.relationWith(ctx, oid)
	switch {
	case err != nil:
		return nil, err
	case r == nil:
		return nil, sqlerr.New(sqlerr.UndefinedTable, "could not open relation with OID %d", oid)
	case r.counter == nil:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a sequence", r.name.Table)
	}
	return r.counter, nil
}

// OpenSequence returns a sequence as a table of one row, or nil. The name has a schema.
func OpenSequence(ctx context.Context, lake Lake, grants *access.Grants, name tabledef.Name) (pushdown.Source, error) {
	r, err := (&Snapshot{Lake: lake, Session: Session{Grants: grants}, Known: &KnownOIDs{}}).sequenceNamed(ctx, name)
	if r == nil {
		return nil, err
	}
	return &source{definition: r.summary.value.Table, fill: func(q *query) error {
		state := q.request.Env.Session.Sequences().Peek(r.counter)
		q.add(row{"last_value": max(state.Last, state.First), "is_called": state.IsCalled()})
		return nil
	}}, nil
}

func (q *query) eachSequence(visit func(r *relation)) error {
	sequences, err := q.sequences(q.ctx)
	for i := 0; err == nil && i < len(sequences.all); i++ {
		visit(sequences.all[i])
	}
	return err
}

// fillSequences serves pg_sequence and pg_sequences.
func fillSequences(q *query) error {
	return q.eachSequence(func(r *relation) {
		column, state := r.counter.Column, q.request.Env.Session.Sequences().Peek(r.counter)
		q.add(row{
			"seqrelid": r.oid, "seqtypid": column.TypeOID, "seqstart": column.Sequence.Start, "seqincrement": 1,
			"seqmax": expr.LargestNumber(column), "seqmin": 1, "seqcache": 1, "seqcycle": false,

			"schemaname": r.name.Schema, "sequencename": r.name.Table, "sequenceowner": q.Session.User, "data_type": column.TypeOID,
			"start_value": column.Sequence.Start, "min_value": 1, "max_value": expr.LargestNumber(column), "increment_by": 1, "cycle": false,
			"cache_size": 1, "last_value": nullUnless(state.IsCalled(), state.Last),
		})
	})
}

// fillStandardSequences leaves out those of identity columns, as PostgreSQL does.
func fillStandardSequences(q *query) error {
	return q.eachSequence(func(r *relation) {
		if column := r.counter.Column; column.Sequence.Generation == tabledef.Serial {
			q.add(row{
				"sequence_catalog": q.Session.Database, "sequence_schema": r.name.Schema, "sequence_name": r.name.Table,
				"data_type": expr.TypeOf(column).String(), "numeric_precision": expr.MeasuresOf(expr.TypeOf(column)).Precision,
				"numeric_precision_radix": 2, "numeric_scale": 0, "start_value": strconv.FormatInt(column.Sequence.Start, 10), "minimum_value": "1",
				"maximum_value": strconv.FormatInt(expr.LargestNumber(column), 10), "increment": "1", "cycle_option": "NO",
			})
		}
	})
}

// fillSequenceDependencies ties each sequence to its column, and the default of a serial column to both.
func fillSequenceDependencies(q *query) error {
	return q.eachSequence(func(r *relation) {
		at, isSerial := r.table.summary.value.Position(r.counter.Column.Name), r.counter.Column.Sequence.Generation == tabledef.Serial
		depend := func(catalog string, oid uint32, kind string, on *relation, column int) {
			q.add(row{"classid": catalogOID(catalog), "objid": oid, "deptype": kind, "refclassid": catalogOID("pg_class"), "refobjid": on.oid, "refobjsubid": column})
		}
		if depend("pg_class", r.oid, choose(isSerial, "a", "i"), r.table, at+1); isSerial {
			depend("pg_attrdef", defaultOID(r.table, at), "a", r.table, at+1)
			depend("pg_attrdef", defaultOID(r.table, at), "n", r, 0)
		}
	})
}
