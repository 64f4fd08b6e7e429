package tabledef

import (
	"fmt"
	"strconv"
	"strings"
)

// Entry is a table as a definition file or a metastore knows it: where its files are, and how to read them.
type Entry struct {
	Name string
	// Format is one of the formats of summary.go.
	Format string
	// Location is the table's folder: an absolute path or a URI, or a key below the root that the definition belongs to.
	Location string
	Comment  string
	// Fields includes the partition columns. Only a Parquet table is read by it, since the other formats hold their own.
	// Without any, the files decide.
	Fields []Field
	// PartitionColumns is in the order of the folders.
	PartitionColumns []string
	// Metadata is the location of an Iceberg table's current metadata file, if that is known.
	Metadata string
	// IsMergeOnRead marks a Hudi table that has logs, and IsReadOptimized the view of its base files alone.
	IsMergeOnRead, IsReadOptimized bool
}

// Partition is the files of a table that share the values of its partition columns. A table without such columns has one.
type Partition struct {
	// Values are unescaped, and spelled as Hive spells them. NULL is DefaultPartition.
	Values []string
	// Location is of the same kind as an Entry's, and so is each of Files.
	Location string
	Files    []string
}

// DefaultPartition is Hive's spelling of a NULL in a partition column.
const DefaultPartition = "__HIVE_DEFAULT_PARTITION__"

// Field is a column, or a member of a struct.
type Field struct {
	Name    string
	Type    DataType
	NotNull bool
	Comment string
	// Metadata is what a Spark schema says of the field besides its comment.
	Metadata map[string]any
}

// DataType is a type as Spark and Hive know it.
type DataType struct {
	// Name is Spark's: "long", "decimal(10,2)", "timestamp_ntz", "array", "map", "struct" and so on.
	Name string
	// Element is that of an array, or a map's value.
	Key, Element *DataType
	Fields       []Field
}

// EscapePartition spells a column's name or a value as Hive does in the name of a folder.
func EscapePartition(text string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^", c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

// UnescapePartition undoes EscapePartition, and the percent-encoding of other writers. A % that starts no escape stands for itself.
func UnescapePartition(text string) string {
	var plain strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if c, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				plain.WriteByte(byte(c))
				i += 2
				continue
			}
		}
		plain.WriteByte(text[i])
	}
	return plain.String()
}
