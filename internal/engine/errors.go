package engine

import (
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/sqlerr"
)

// isFatal reports whether DuckDB refuses all further queries after an error.
func isFatal(message string) bool {
	return strings.HasPrefix(message, "FATAL Error") || strings.HasPrefix(message, "INTERNAL Error")
}

// translate gives one of DuckDB's own errors the SQLSTATE that PostgreSQL has for it. Its C interface tells them apart only by their text.
func translate(message string) error {
	first, _, _ := strings.Cut(message, "\n")
	kind, cause, _ := strings.Cut(first, " Error: ")
	switch has := func(part string) bool { return strings.Contains(cause, part) }; {
	case kind == "Invalid Input" && has("Division by zero"):
		return sqlerr.New(sqlerr.DivisionByZero, "division by zero")
	case kind == "Invalid Input" && has("More than one row returned"):
		return expr.ErrSeveralRows()
	case kind == "Out of Range", kind == "Conversion":
		for physical, name := range map[string]string{"of INT16": "smallint", "of INT32": "integer", "of INT64": "bigint"} {
			if has(physical) {
				return sqlerr.New(sqlerr.NumericValueOutOfRange, "%s out of range", name)
			}
		}
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range").WithDetail("%s", cause)
	case kind == "Out of Memory" && has("max_temp_directory_size"), kind == "IO" && has("No space left"):
		return sqlerr.New(sqlerr.DiskFull, "no space is left for the query's temporary files").WithHint("Start the server with another --temp-dir.")
	case kind == "Out of Memory":
		return errOutOfMemory().WithDetail("%s", cause)
	case kind == "IO":
		return sqlerr.New(sqlerr.IOError, "cannot use the query's temporary files: %s", cause)
	case has("Max expression depth"), has("recursion depth"):
		return sqlerr.New(sqlerr.StatementTooComplex, "the query is nested too deeply")
	case kind == "Not implemented", kind == "Binder" && has("not supported"):
		return sqlerr.Unsupported("the query's shape is not supported: %s", cause)
	}
	return sqlerr.New(sqlerr.InternalError, "the query engine failed: %s", first)
}

func errOutOfMemory() *sqlerr.Error {
	return sqlerr.New(sqlerr.OutOfMemory, "out of memory").WithHint("Start the server with a larger --query-memory, and --memory-per-query if it has one.")
}
