package lance

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/table"
	"lancegate/pushdown"
)

// A ctid stands for a row's number, which must fit 47 bits and outlast all that the transaction does to other rows.
// A committed row's number is the low bits of its fragment's id, and its offset. The transaction's own rows move as
// its small files are merged, so theirs is ownRows plus their serial.
const (
	offsetBits   = 24
	fragmentBits = 22
	ownRows      = 1 << (offsetBits + fragmentBits)
	// blockRows leaves out the offsets that mean something else to PostgreSQL: 0 and the highest.
	blockRows = 1 << 15
)

func tupleID(number int64) int64 {
	return pgtypes.TupleID(uint32(number/blockRows), uint16(number%blockRows+1))
}

func firstNumber(fragment *table.Fragment) int64 {
	return int64(fragment.ID%(1<<fragmentBits)) << offsetBits
}

// Identified returns the table with the address and the ctid of each row, as in plan.WithTupleID.
func (s *Source) Identified() (*Addressed, error) {
	taken := make(map[int64]bool, len(s.snapshot.Fragments))
	for _, fragment := range s.snapshot.Fragments {
		if fragment.Serials() != nil {
			continue
		} else if fragment.Rows > 1<<offsetBits || taken[firstNumber(fragment)] {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the rows of fragment %d of table %q cannot be told apart by a ctid", fragment.ID, s.definition.Name.Table).
				WithHint("Rewrite the table in fragments of at most %d rows.", 1<<offsetBits)
		}
		taken[firstNumber(fragment)] = true
	}
	return &Addressed{Source: s, definition: plan.WithTupleID(plan.WithAddress(s.definition))}, nil
}

// tupleIDs returns the ctid at each of some ascending addresses in a fragment.
func tupleIDs(fragment *table.Fragment, addresses []uint64) []uint64 {
	ids, serials, passed := make([]uint64, len(addresses)), fragment.Serials(), 0
	for i, address := range addresses {
		offset := int(uint32(address))
		number := firstNumber(fragment) + int64(offset)
		if serials != nil {
			for ; offset >= passed+serials[0].End-serials[0].Start; serials = serials[1:] {
				passed += serials[0].End - serials[0].Start
			}
			number = ownRows + int64(serials[0].Start+offset-passed)
		}
		ids[i] = uint64(tupleID(number))
	}
	return ids
}

// offsetOf returns where in a fragment the row with a number is, or -1.
func offsetOf(fragment *table.Fragment, number int64) int {
	serials, passed := fragment.Serials(), 0
	if offset := number - firstNumber(fragment); serials == nil && offset >= 0 && offset < int64(fragment.Rows) {
		return int(offset)
	}
	for _, run := range serials {
		if serial := int(number - ownRows); serial >= run.Start && serial < run.End {
			return passed + serial - run.Start
		}
		passed += run.End - run.Start
	}
	return -1
}

// soughtIDs returns the values that a condition allows a column, and whether it is a condition of that kind.
func soughtIDs(condition *expr.Node, column int) ([]pgtypes.Value, bool) {
	if condition.Kind != expr.Call || condition.Function.Form != expr.OperatorForm || len(condition.Args) != 2 {
		return nil, false
	}
	for side, arg := range condition.Args {
		switch other := condition.Args[1-side]; {
		case arg.Kind != expr.Column || arg.Index != column || other.Kind != expr.Const || other.Value.Null:
		case condition.Function.Name == "=":
			return []pgtypes.Value{other.Value}, true
		case condition.Function.Name == "= ANY":
			return other.Value.Items(), true
		}
	}
	return nil, false
}

// planByTupleID answers a request whose filter lists ctids without a scan. For any other it reports false.
func (a *Addressed) planByTupleID(request *pushdown.Request) (_ pushdown.Access, isListed bool) {
	var ids []pgtypes.Value
	if !slices.ContainsFunc(expr.Conjuncts(request.Filter), func(condition *expr.Node) bool {
		ids, isListed = soughtIDs(condition, len(a.snapshot.Fields)+1)
		return isListed
	}) {
		return pushdown.Access{}, false
	}
	return pushdown.Access{Method: "Tid Scan", TableRows: a.rows, ExaminedRows: int64(len(ids)), Open: func(ctx context.Context) (pushdown.Stream, error) {
		narrowed := *a.Source
		narrowed.candidates = roaring64.New()
		for i := 0; i < len(ids) && ctx.Err() == nil; i++ {
			block, position := ids[i].TupleID()
			for _, fragment := range a.snapshot.Fragments {
				// The filter still runs, and drops a row that is found by a ctid which none has.
				if offset := offsetOf(fragment, int64(block)*blockRows+int64(position)-1); offset >= 0 {
					narrowed.candidates.Add(table.Address(fragment.ID, offset))
				}
			}
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return pushdown.Scan(ctx, &Addressed{Source: &narrowed, definition: a.definition}, request)
	}}, true
}
