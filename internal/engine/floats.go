package engine

import (
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/engine/program"
	"lancegate/internal/pgtypes"
)

// computeFloats runs a call that has a FloatOperator.
func computeFloats[T float32 | float64](operator byte, checked program.Body, input duckdb.DataChunk, output duckdb.Vector, rows int) error {
	left, right := duckdb.DataChunkGetVector(input, 1), duckdb.DataChunkGetVector(input, 2)
	a, b, results := elements[T](left, rows), elements[T](right, rows), elements[T](output, rows)
	applyOperator(operator, a, b, results)
	var valid validity
	for _, operand := range []validity{validityOf(left, rows), validityOf(right, rows)} {
		if operand != nil && valid == nil {
			valid = writableValidity(output, rows)
		}
		for i, word := range operand {
			valid[i] &= word
		}
	}
	args := make([]pgtypes.Value, 2)
	for row, result := range results {
		// Only infinity and NaN give NaN when multiplied by zero.
		if result != 0 && result*0 == 0 || valid.isNull(row) {
			continue
		}
		args[0], args[1] = pgtypes.FloatValue(float64(a[row])), pgtypes.FloatValue(float64(b[row]))
		if _, err := checked(args); err != nil {
			return err
		}
	}
	return nil
}

func applyOperator[T float32 | float64](operator byte, a, b, results []T) {
	switch operator {
	case '+':
		for i := range results {
			results[i] = a[i] + b[i]
		}
	case '-':
		for i := range results {
			results[i] = a[i] - b[i]
		}
	case '*':
		for i := range results {
			results[i] = a[i] * b[i]
		}
	default:
		for i := range results {
			results[i] = a[i] / b[i]
		}
	}
}
