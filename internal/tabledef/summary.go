package tabledef

import (
	"cmp"
	"strings"
)

// Summary is what the system catalogs say of one version of a table. It does not change once made.
type Summary struct {
	*Table
	// Format is the table's access method.
	Format string
	// Folder is where in the lake the table lies.
	Folder      string
	Rows, Bytes int64
	Indexes     []Index
	Counters    []Counter
}

// Index describes an index. Columns are counted as in the table's definition.
type Index struct {
	Name, Method string
	// Class is the operator class of the keys, or empty if the method has none.
	Class         string
	Keys, Include []int
	Bytes         int64
	// Options holds the items of WITH, each as name=value.
	Options []string
	// Key is set for the index that the catalog shows for a key. It has no files.
	Key *Key
	// Declared is set for an ordinary index, which may have none either. Among its Keys, -1 stands for an expression.
	Declared *Declaration
}

// The access methods.
const (
	LanceFormat   = "lance"
	HudiFormat    = "hudi"
	ParquetFormat = "parquet"
	DeltaFormat   = "delta"
	IcebergFormat = "iceberg"
	// VectorIndex is the method of the indexes that Lancegate builds and searches.
	VectorIndex = "ivf_rq"
	// KeyIndex is the method that PostgreSQL's clients expect of a key.
	KeyIndex = "btree"
	// BitmapIndex is the method of Lance's bitmap indexes.
	BitmapIndex = "bitmap"
	// ForeignIndex is the method of all that other writers build.
	ForeignIndex = "lance_index"
)

// PartitionOption is the option of a Hudi table that lists its partition columns.
const PartitionOption = "partition_by"

// FormatTitle returns a format's name as prose has it. An empty one is Lance.
func FormatTitle(format string) string {
	format = cmp.Or(format, LanceFormat)
	return strings.ToUpper(format[:1]) + format[1:]
}
