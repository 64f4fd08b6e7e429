package parquet

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// The Gregorian calendar starts on 1582-10-15. Java's old classes also lack the offsets of zones before 1900.
const gregorianDay, lastDayOf1899 = -141_427, -25_568

// calendar says which values of a file count days as Spark 2 did, in the Julian calendar before the Gregorian.
type calendar struct {
	isJulian, isJulianInt96 bool
	// firstSureDay is that from which timestamps mean the same in both.
	firstSureDay int64
}

func calendarOf(pairs metadata.KeyValueMetadata) calendar {
	says := func(key string) *string { return pairs.FindValue("org.apache.spark." + key) }
	isBefore := func(version string) bool { return says("version") != nil && *says("version") < version }
	c := calendar{isJulian: says("legacyDateTime") != nil || isBefore("3.0"), isJulianInt96: says("legacyINT96") != nil || isBefore("3.1"), firstSureDay: lastDayOf1899}
	if zone := says("timeZone"); zone != nil && (*zone == "UTC" || *zone == "Etc/UTC") {
		c.firstSureDay = gregorianDay
	}
	return c
}

// isSure reports whether a date or a timestamp in microseconds means the same in both calendars.
func (c calendar) isSure(n int64, t arrow.DataType) bool {
	return t.ID() == arrow.DATE32 && n >= gregorianDay || t.ID() == arrow.TIMESTAMP && n >= c.firstSureDay*pgtypes.MicrosPerDay
}

// checkCalendar refuses the values that would be some days off.
func (f *footer) checkCalendar(field int, column arrow.Array) error {
	if !f.isJulian && !f.isJulianInt96 {
		return nil
	}
	return eachLeaf(&f.manifest.Fields[field], column, func(leaf *pqarrow.SchemaField, values arrow.Array) error {
		var at func(row int) int64
		switch values := values.(type) {
		case *array.Date32:
			at = func(row int) int64 { return int64(values.Value(row)) }
		case *array.Timestamp:
			factor := max(int64(values.DataType().(*arrow.TimestampType).Unit.Multiplier())/1000, 1)
			at = func(row int) int64 { return int64(values.Value(row)) * factor }
		}
		if at == nil || f.isInt96(leaf) && !f.isJulianInt96 || !f.isInt96(leaf) && !f.isJulian {
			return nil
		}
		for row := range values.Len() {
			if values.IsValid(row) && !f.isSure(at(row), values.DataType()) {
				return sqlerr.Unsupported("column %q has early dates in Spark's old Julian calendar, which is not supported", f.Fields[field].Name).
					WithHint("Write the file again with Spark 3.1 or later, with both rebase modes set to CORRECTED.")
			}
		}
		return nil
	})
}
