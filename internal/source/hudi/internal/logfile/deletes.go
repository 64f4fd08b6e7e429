package logfile

import (
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/hudi/internal/avroarrow"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
)

// Deletion is one record of a delete block.
type Deletion struct {
	Key string
	// Order has a value for each ordering field, and is nil if the deletion beats any row.
	Order []Typed
}

// Typed is a value with the type that its writer gave it.
type Typed struct {
	Type  pgtypes.Type
	Value pgtypes.Value
}

// The branches of the union in Hudi's HoodieDeleteRecordList.avsc.
const (
	nullBranch = iota
	booleanBranch
	intBranch
	longBranch
	floatBranch
	doubleBranch
	bytesBranch
	stringBranch
	dateBranch
	decimalBranch
	timeBranch
	timestampBranch
	// lastBranch is a list of values, and inside such a list a date.
	lastBranch
)

// Deletions returns the records of a delete block.
func (b Block) Deletions() (deletions []Deletion, _ error) {
	const avroVersion = 3
	framed := input{data: b.Content}
	if version := framed.number(4); version != avroVersion && !framed.isShort {
		return nil, sqlerr.Unsupported("Hudi delete blocks of version %d, which hold Java objects, are not supported", version).WithHint("Compact the table.")
	}
	in := &avroarrow.Input{Data: framed.take(framed.number(4))}
	optionalText := func() string {
		if in.Long() == nullBranch {
			return ""
		}
		return string(in.Bytes())
	}
	in.Each(func() {
		deletion := Deletion{Key: optionalText()}
		optionalText() // the partition
		switch branch := in.Long(); {
		case branch == nullBranch:
		case branch != lastBranch:
			// Hudi writes the int 0 where there is no order.
			if order := readOrder(in, branch); branch != intBranch || order.Value.Int != 0 {
				deletion.Order = []Typed{order}
			}
		case in.Long() != nullBranch:
			in.Each(func() { deletion.Order = append(deletion.Order, readOrder(in, in.Long())) })
		}
		deletions = append(deletions, deletion)
	})
	return deletions, in.Finish()
}

func readOrder(in *avroarrow.Input, branch int64) Typed {
	const decimalScale = 15
	switch branch {
	case nullBranch:
	case booleanBranch:
		return Typed{pgtypes.Bool, pgtypes.BoolValue(in.Fixed(1)[0] == 1)}
	case intBranch, longBranch, dateBranch, lastBranch, timeBranch, timestampBranch:
		types := map[int64]pgtypes.Type{
			intBranch: pgtypes.Int4, longBranch: pgtypes.Int8, dateBranch: pgtypes.Date, lastBranch: pgtypes.Date,
			timeBranch: pgtypes.Time, timestampBranch: pgtypes.Timestamptz,
		}
		return Typed{types[branch], pgtypes.Value{Int: in.Long()}}
	case floatBranch:
		return Typed{pgtypes.Float4, pgtypes.FloatValue(float64(in.Float()))}
	case doubleBranch:
		return Typed{pgtypes.Float8, pgtypes.FloatValue(in.Double())}
	case bytesBranch:
		return Typed{pgtypes.Bytea, pgtypes.Value{Text: string(in.Bytes())}}
	case stringBranch:
		return Typed{pgtypes.Text, pgtypes.Value{Text: string(in.Bytes())}}
	case decimalBranch:
		return Typed{pgtypes.Numeric, pgtypes.NumericOf(parquet.Unscaled(in.Bytes()), decimalScale)}
	default:
		in.Fail()
	}
	return Typed{pgtypes.Unknown, pgtypes.Null}
}
