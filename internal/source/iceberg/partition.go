package iceberg

import (
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"

	"lancegate/internal/pgtypes"
	"lancegate/internal/source/fileset"
	"lancegate/internal/source/prune"
	"lancegate/internal/sqlerr"
)

// partitioner is a field of a partition spec that says something of one of a state's columns.
type partitioner struct {
	iceberg.Transform
	// position is the field's in its spec, and column that of its source in the table.
	id, position, column int
	source               *fileset.Column
}

// partitioners leaves out the transforms that tell nothing, and those of dropped columns and of members of structs.
func partitioners(spec *iceberg.PartitionSpec, columns []fileset.Column) (found []partitioner) {
	for position, field := range spec.Fields() {
		switch field.Transform.(type) {
		case iceberg.VoidTransform, iceberg.UnknownTransform:
			continue
		}
		if at := slices.IndexFunc(columns, func(c fileset.Column) bool { return c.ID == field.SourceID() }); at >= 0 && len(field.SourceIDs) == 1 {
			found = append(found, partitioner{Transform: field.Transform, id: field.FieldID, position: position, column: at, source: &columns[at]})
		}
	}
	return found
}

// constantsOf returns the values that a partition gives its rows. The files of a table that came from Hive lack them.
func constantsOf(fields []partitioner, e *entry) (map[int]pgtypes.Value, error) {
	constants := map[int]pgtypes.Value{}
	for _, p := range fields {
		decoded, isGiven := e.partition[p.id]
		if _, isIdentity := p.Transform.(iceberg.IdentityTransform); !isIdentity || !isGiven {
			continue
		}
		v := valueOf(serialized(decoded), p.source)
		if text, isText := decoded.(string); v == nil && isText {
			if parsed, err := p.source.Parse(text); err == nil { // Avro can spell out a UUID
				v = &parsed
			}
		}
		if decoded == nil {
			v = &pgtypes.Null
		} else if v == nil {
			return nil, sqlerr.Corrupt("the partition of file %q has no value of the type of column %q", e.path, p.source.Name)
		}
		constants[p.column] = *v
	}
	return constants, nil
}

// ofFile returns what a file's partition says of the source.
func (p partitioner) ofFile(e *entry) prune.Bounds {
	decoded, isGiven := e.partition[p.id]
	if !isGiven || decoded == nil {
		return prune.Bounds{OnlyNulls: isGiven}
	}
	value := serialized(decoded)
	bounds := p.between(value, value, false)
	bounds.NoNulls = true
	return bounds
}

// ofManifest returns what the summaries of a manifest's partitions say of the source.
func (p partitioner) ofManifest(summaries []iceberg.FieldSummary) (bounds prune.Bounds) {
	if p.position >= len(summaries) {
		return bounds
	}
	s := summaries[p.position]
	if s.LowerBound != nil && s.UpperBound != nil {
		bounds = p.between(*s.LowerBound, *s.UpperBound, s.ContainsNaN == nil || *s.ContainsNaN)
	}
	bounds.NoNulls = !s.ContainsNull
	return bounds
}

// between returns the bounds of the values whose transforms lie between two serialized ones.
func (p partitioner) between(lower, upper []byte, mayHaveNaN bool) (bounds prune.Bounds) {
	low, hasLow := integerOf(lower)
	high, hasHigh := integerOf(upper)
	switch t := p.Transform.(type) {
	case iceberg.IdentityTransform:
		return between(lower, upper, mayHaveNaN, p.source)
	case iceberg.TruncateTransform:
		return p.untruncated(between(lower, upper, true, p.source), int64(t.Width))
	case iceberg.BucketTransform:
		bounds.Lacks = func(v pgtypes.Value) bool {
			bucket, isKnown := t.Apply(p.literalOf(v)).Val.(iceberg.Int32Literal)
			return isKnown && hasLow && hasHigh && (int64(bucket) < low || int64(bucket) > high)
		}
	default:
		if low <= 0 {
			low-- // early writers rounded times before 1970 up
		}
		if bounds.Min, bounds.Max = p.startOf(low), p.startOf(high+1); !hasLow || !hasHigh || bounds.Max == nil {
			return prune.Bounds{}
		}
		bounds.Max.Int--
	}
	return bounds
}

func (p partitioner) untruncated(bounds prune.Bounds, width int64) prune.Bounds {
	id := p.source.Type.ID()
	switch {
	case bounds.Max == nil:
	case id == arrow.STRING:
		bounds.Max.Text += "\xff"
	case !arrow.IsInteger(id):
		bounds.Max = nil
	case bounds.Max.Int > math.MaxInt64-width || bounds.Max.Int <= math.MaxInt32 && bounds.Max.Int > math.MaxInt32-width:
		return prune.Bounds{} // the least integers wrap around to these
	default:
		bounds.Max.Int += width - 1
	}
	return bounds
}

// literalOf returns no literal for a type whose values the column does not give as they were hashed.
func (p partitioner) literalOf(v pgtypes.Value) iceberg.Optional[iceberg.Literal] {
	var literal iceberg.Literal
	switch t := p.source.Type.(type) {
	case *arrow.Int32Type, *arrow.Int64Type, *arrow.Date32Type, *arrow.Time64Type:
		literal = iceberg.Int64Literal(v.Int)
	case *arrow.TimestampType:
		if t.Unit == arrow.Microsecond {
			literal = iceberg.Int64Literal(v.Int)
		}
	case *arrow.StringType, *arrow.BinaryType, *arrow.FixedSizeBinaryType:
		literal = iceberg.StringLiteral(v.Text)
	}
	return iceberg.Optional[iceberg.Literal]{Val: literal, Valid: literal != nil}
}

// startOf returns the first value of so many years, months, days or hours after 1970, or nil.
func (p partitioner) startOf(n int64) *pgtypes.Value {
	const farthestYears = 100_000
	var years, months, days, hours int64
	switch p.Transform.(type) {
	case iceberg.YearTransform:
		years = n
	case iceberg.MonthTransform:
		months = n
	case iceberg.DayTransform:
		days = n
	default:
		hours = n
	}
	if away := years + months/12 + days/365 + hours/(365*24); away > farthestYears || away < -farthestYears {
		return nil
	}
	micros := time.Date(1970+int(years), time.Month(1+months), 1+int(days), int(hours), 0, 0, 0, time.UTC).UnixMicro()
	if id := p.source.Type.ID(); id == arrow.TIMESTAMP {
		return &pgtypes.Value{Int: micros}
	} else if id == arrow.DATE32 && hours == 0 {
		return &pgtypes.Value{Int: micros / pgtypes.MicrosPerDay}
	}
	return nil
}
