// Package pushdown is the contract between SQL and table formats: a query's use of a table becomes
// one Request, and a Source answers it with Arrow batches.
package pushdown

import (
	"context"
	"math"
	"sync/atomic"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/tabledef"
	"lancegate/knn"
)

// NoLimit is the Limit of a request for all rows.
const NoLimit = math.MaxInt

// Request asks for rows of one table. Columns are counted as in the table's definition.
type Request struct {
	Columns []int
	// Filter is applied exactly. It has no parameters, and may be nil.
	Filter *expr.Node
	Env    *expr.Env
	// Nearest orders the rows, and adds their distance as a last column. It may be nil.
	Nearest *Nearest
	Limit   int
	// Stats is filled in while the request runs. It may be nil.
	Stats *Stats
}

// Nearest asks for rows in order of distance.
type Nearest struct {
	Column int
	Metric knn.Metric
	// Query is nil for a NULL.
	Query []float32
	knn.Ranking
	// WithTies goes past the limit for rows that are exactly as far as the last.
	WithTies bool
	// Recall is the share of the true nearest rows that the search must aim for; 1 is exact.
	Recall float64
	// Probes, unless 0, overrides Recall with a number of lists.
	Probes int
	// FromTable holds columns that are not to be taken from an index.
	FromTable []int
}

// Stats counts a request's work.
type Stats struct {
	ListsProbed, RowsEstimated, RowsReranked, RowsScored atomic.Int64
	// These count the searches that applied their filter in each way.
	MatchesScored, ListsMasked, CandidatesTested atomic.Int64
	IndexReads, IndexBytes, DataReads, DataBytes atomic.Int64
	// These are counted by the sources that can rule out whole files, or parts of them.
	FilesRead, FilesSkipped, RowGroupsRead, RowGroupsSkipped, FragmentsRead, FragmentsSkipped atomic.Int64
}

// Source is one version of one table. It may be shared.
type Source interface {
	Definition() *tabledef.Table
	// Plan chooses how to answer a request, without reading any rows.
	Plan(ctx context.Context, request *Request) (Access, error)
	// Observe returns a context under which the source's reads are counted in stats.
	Observe(ctx context.Context, stats *Stats) context.Context
}

// Method is a way to answer a request; its value is the name that EXPLAIN prints.
type Method string

// The methods.
const (
	SeqScan             Method = "Seq Scan"
	IndexScan           Method = "Index Scan"
	BitmapHeapScan      Method = "Bitmap Heap Scan"
	ExactVectorScan     Method = "Exact Vector Scan"
	VectorSearch        Method = "Vector Search"
	CoveredVectorSearch Method = "Covered Vector Search"
)

// Access is a source's plan for a request.
type Access struct {
	Method Method
	Index  string
	// IndexCondition is the part of the filter that scalar indexes serve. It may be nil.
	IndexCondition *expr.Node
	// TableRows is the size of the table, and ExaminedRows estimates how many rows are looked at.
	TableRows, ExaminedRows int64
	// Sifts is set if even an exact search, with a radius or not, can pass over rows by the index.
	Sifts bool
	// IsLazy is set if the first rows of a search cost less than all of them.
	IsLazy bool
	// Details explains the choice, as pairs of a label and a text. It may be nil.
	Details func() [][2]string
	// Export returns a search in the terms of its format, or nil if those cannot express it. It may be nil.
	Export func() ([]byte, error)
	Open   func(ctx context.Context) (Stream, error)
}

// IsIndexedSearch reports whether a vector index serves.
func (a *Access) IsIndexedSearch() bool {
	return a.Method == VectorSearch || a.Method == CoveredVectorSearch
}

// Stream yields batches with the request's columns, and then io.EOF. It must be closed.
type Stream interface {
	Next(ctx context.Context) (columnar.Batch, error)
	Close()
}

// Parted is a Stream whose batches can be read, in place of Next, by a consumer's own threads and in any order.
type Parted interface {
	Stream
	// Parts returns the number of batches, or false if this stream serves only Next.
	Parts() (int, bool)
	// ReadPart may run concurrently. The batch may lie in the arena, which may be nil. If it has no rows, it may lack its columns.
	ReadPart(ctx context.Context, part int, arena *columnar.Arena) (columnar.Batch, error)
}
