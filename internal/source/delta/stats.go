package delta

import (
	"context"
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/parallel"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/fileset"
	"lancegate/internal/source/prune"
	"lancegate/internal/store"
)

var numRecords = regexp.MustCompile(`"numRecords": *(\d{1,15})\b`)

// rowsIn returns -1 if a file's statistics do not count its rows. It serves only estimates, so it need not parse them.
func rowsIn(stats string) int64 {
	match := numRecords.FindStringSubmatch(stats)
	if match == nil {
		return -1
	}
	rows, _ := strconv.ParseInt(match[1], 10, 64)
	return rows
}

// boundsOf returns those of a column in each file.
func (s *state) boundsOf(ctx context.Context, all *inventory, column int) ([]prune.Bounds, error) {
	return store.Cached(s.Cache, s.keyAt("bounds", s.version, column), func() ([]prune.Bounds, int, error) {
		const filesPerJob, bytesPerFile = 256, 192
		bounds := make([]prune.Bounds, len(all.stats))
		return bounds, bytesPerFile * len(bounds), parallel.Chunks(ctx, len(bounds), filesPerJob, func(_, lo, hi int) error {
			for i := lo; i < hi; i++ {
				bounds[i] = boundsIn(all.stats[i], &s.columns[column])
			}
			return nil
		})
	})
}

// boundsIn knows nothing of statistics that it cannot read.
func boundsIn(text string, column *fileset.Column) (bounds prune.Bounds) {
	var stats struct {
		NumRecords                      json.RawMessage
		MinValues, MaxValues, NullCount map[string]json.RawMessage
	}
	if arrow.IsNested(column.Type.ID()) || json.Unmarshal([]byte(text), &stats) != nil {
		return bounds
	}
	name := column.Names[0]
	nulls := string(stats.NullCount[name])
	return prune.Bounds{
		Min: boundOf(stats.MinValues[name], column, below), Max: boundOf(stats.MaxValues[name], column, above),
		NoNulls: nulls == "0", OnlyNulls: nulls != "" && nulls != "null" && nulls == string(stats.NumRecords),
	}
}

// The sides on which a bound lies.
const below, above = -1, 1

// boundOf returns a value that is surely on one side of all that a statistic may stand for, or nil.
func boundOf(raw json.RawMessage, column *fileset.Column, side int64) *pgtypes.Value {
	text := string(raw)
	if text == "" || text == "null" || raw[0] == '"' && json.Unmarshal(raw, &text) != nil {
		return nil
	}
	switch t := column.SeenAs(); {
	case t.Is(pgtypes.Text) && raw[0] == '"':
		// A string may be cut off, even within a pair of surrogates, and then end in a character that is meant to be the greatest.
		if text = strings.TrimRight(text, "?\x7f\uFFFD\U0010FFFF"); side == above {
			text += "\xff"
		}
		return &pgtypes.Value{Text: text}
	case arrow.IsSignedInteger(column.Type.ID()):
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return &pgtypes.Value{Int: n}
		}
	case t.Is(pgtypes.Bool) && (text == "true" || text == "false"):
		return new(pgtypes.BoolValue(text == "true"))
	case t.Is(pgtypes.Date):
		if day, err := time.Parse(time.DateOnly, text); err == nil {
			return &pgtypes.Value{Int: day.UnixMicro() / pgtypes.MicrosPerDay}
		}
	case column.Type.ID() == arrow.TIMESTAMP:
		return timeBound(text, side)
	case column.Type.ID() == arrow.DECIMAL128, arrow.IsFloating(column.Type.ID()) && side == below:
		// Some writers leave NaN, the greatest float, out of the maximum.
		return numberBound(text, t, side)
	}
	return nil
}

// timeBound allows for microseconds that were cut off, and for the seconds that an old zone's offset has lost.
func timeBound(text string, side int64) *pgtypes.Value {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if moment, err := time.Parse(layout, text); err == nil {
			slack := time.Millisecond
			if layout == time.RFC3339 && !strings.HasSuffix(text, "Z") {
				slack += time.Minute
			}
			return &pgtypes.Value{Int: moment.UnixMicro() + side*slack.Microseconds()}
		}
	}
	return nil
}

// numberBound allows for a decimal that was written as a double, and for a double that was a float before it was widened.
func numberBound(text string, t pgtypes.Type, side int64) *pgtypes.Value {
	const doubleSlack, floatSlack, leastFloat = 1e-14, 1e-6, 1e-44
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return nil
	} else if !t.Is(pgtypes.Numeric) {
		return new(pgtypes.FloatValue(n + float64(side)*(math.Abs(n)*floatSlack+leastFloat)))
	}
	v, err := t.Info().Parse(strconv.FormatFloat(n+float64(side)*math.Abs(n)*doubleSlack, 'g', -1, 64), nil)
	if err != nil {
		return nil
	}
	return &v
}
