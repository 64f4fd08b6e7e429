package expr

import (
	"cmp"
	"math"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Sequences is a session's use of the lake's sequences. Its methods may run concurrently.
type Sequences interface {
	// Next takes a number, which is at most limit, for a row of a table that is being written.
	Next(id string, limit int64) (int64, error)
	// Take is Next on its own, which the transaction commits even if it writes no row.
	Take(counter *tabledef.Counter, limit int64) (int64, error)
	// Set makes a number the last that was taken, or without isCalled the next.
	Set(counter *tabledef.Counter, n int64, isCalled bool)
	// Peek includes what is not committed yet.
	Peek(counter *tabledef.Counter) tabledef.Progress
	// Current returns the session's latest number from a sequence, or for "" from the one that it last took one from.
	Current(id string) (n int64, ok bool)
}

// LargestNumber returns the end of a column's sequence.
func LargestNumber(column tabledef.Column) int64 {
	switch column.TypeOID {
	case pgtypes.Int2.OID:
		return math.MaxInt16
	case pgtypes.Int4.OID:
		return math.MaxInt32
	}
	return math.MaxInt64
}

// NextValue returns the default of a column with a sequence.
func NextValue(column tabledef.Column) *Node {
	return (&Function{Name: "nextval", Result: TypeOf(column), Volatile: true, Body: func(env *Env, _ []value) (value, error) {
		n, err := env.Session.Sequences().Next(column.Sequence.ID, LargestNumber(column))
		return value{Int: n}, err
	}}).Apply()
}

func addSequences(t table) {
	add := func(name string, others types, writes bool, run func(env *Env, counter *tabledef.Counter, args []value) (value, error)) {
		t.function(name, append(types{pgtypes.Regclass}, others...), pgtypes.Int8, func(env *Env, args []value) (value, error) {
			counter, err := env.catalog().Counter(env.Context, oidOf(args[0]))
			if err != nil {
				return pgtypes.Null, err
			} else if readOnly, _ := env.Session.Setting("transaction_read_only"); writes && readOnly == "on" {
				return pgtypes.Null, sqlerr.New(sqlerr.ReadOnlyTransaction, "cannot execute %s() in a read-only transaction", name)
			} else if !writes {
				return run(env, counter, args[1:])
			} else if isAllowed, err := env.catalog().MayWrite(env.Context, pgtypes.Regclass, oidOf(args[0])); !isAllowed {
				return pgtypes.Null, cmp.Or[error](err, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for sequence %s", counter.Name().Table))
			}
			return run(env, counter, args[1:])
		}).Volatile = true
	}
	add("nextval", nil, true, func(env *Env, counter *tabledef.Counter, _ []value) (value, error) {
		n, err := env.Session.Sequences().Take(counter, LargestNumber(counter.Column))
		return value{Int: n}, err
	})
	add("setval", types{pgtypes.Int8}, true, setValue)
	add("setval", types{pgtypes.Int8, pgtypes.Bool}, true, setValue)
	add("pg_sequence_last_value", nil, false, func(env *Env, counter *tabledef.Counter, _ []value) (value, error) {
		progress := env.Session.Sequences().Peek(counter)
		return value{Int: progress.Last, Null: !progress.IsCalled()}, nil
	})
	add("currval", nil, false, func(env *Env, counter *tabledef.Counter, _ []value) (value, error) {
		return currentValue(env, counter.Column.Sequence.ID, `currval of sequence "`+counter.Name().Table+`"`)
	})
	t.function("lastval", nil, pgtypes.Int8, func(env *Env, _ []value) (value, error) { return currentValue(env, "", "lastval") }).Volatile = true
	t.function("pg_get_serial_sequence", types{pgtypes.Text, pgtypes.Text}, pgtypes.Text, sequenceOfColumn)
}

// checkInSequence refuses a number that a column's sequence does not have.
func checkInSequence(column tabledef.Column, n int64) *sqlerr.Error {
	if n >= 1 && n <= LargestNumber(column) {
		return nil
	}
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "value %d is out of bounds for the sequence of column %q (1..%d)", n, column.Name, LargestNumber(column))
}

func setValue(env *Env, counter *tabledef.Counter, args []value) (value, error) {
	if err := checkInSequence(counter.Column, args[0].Int); err != nil {
		return pgtypes.Null, err
	}
	env.Session.Sequences().Set(counter, args[0].Int, len(args) == 1 || args[1].IsTrue())
	return args[0], nil
}

func currentValue(env *Env, id, shown string) (value, error) {
	if n, ok := env.Session.Sequences().Current(id); ok {
		return value{Int: n}, nil
	}
	return pgtypes.Null, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s is not yet defined in this session", shown)
}

func sequenceOfColumn(env *Env, args []value) (value, error) {
	table, err := namedRelation(env, args[0].Text)
	if err == nil {
		err = checkColumn(table, args[1].Text)
	}
	if err != nil {
		return pgtypes.Null, err
	}
	column := table.Columns[table.Position(args[1].Text)]
	name := tabledef.SequenceName(table.Name, column)
	return value{Text: Identifier(name.Schema) + "." + Identifier(name.Table), Null: column.Sequence.ID == ""}, nil
}
