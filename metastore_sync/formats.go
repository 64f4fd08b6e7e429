package metastoresync

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"lancegate/internal/tabledef"
)

const (
	externalTable = "EXTERNAL_TABLE"
	// symlinkFormat is that of an entry whose folders hold lists of Parquet files.
	symlinkFormat = "symlink"
)

// Parameters of tables.
const (
	// externalKey makes Hive believe the type EXTERNAL_TABLE. Without it, a drop by anyone deletes the files.
	externalKey    = "EXTERNAL"
	typeKey        = "table_type"
	providerKey    = "spark.sql.sources.provider"
	partitionerKey = "spark.sql.partitionProvider"
	schemaKey      = "spark.sql.sources.schema"
	pointerKey     = "metadata_location"
	oldPointerKey  = "previous_metadata_location"

	// ownerKey holds the location of the schema that an entry is kept in step with, and nameKey its table's name there.
	ownerKey = "lancegate.lake"
	nameKey  = "lancegate.table"
	// copyKey holds the database and the table that an entry is a copy of.
	copyKey = "lancegate.copy_of"
	// ownPointerKey holds the metadata file that a push last gave an Iceberg table.
	ownPointerKey = "lancegate.metadata_location"
	// commentsKey holds a mark for each comment that came from the lake.
	commentsKey = "lancegate.comments"
)

// Parameters of serdes.
const (
	pathKey          = "path"
	readOptimizedKey = "hoodie.query.as.ro.table"
)

const (
	parquetInput  = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat"
	parquetOutput = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat"
	parquetSerde  = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"
	textSerde     = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
	realtimeInput = "org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat"
	symlinkInput  = "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat"
	icebergPrefix = "org.apache.iceberg.mr.hive.HiveIceberg"
)

// convention is how other engines expect the tables of a format to be registered.
type convention struct {
	input, output, serde string
	parameters           map[string]string
	// hasPartitions is false where the table's own metadata lists its partitions.
	hasPartitions bool
	// hasSparkSchema is true where Spark takes the columns from a parameter, which keeps their case and all of its types.
	hasSparkSchema bool
}

var conventions = map[string]convention{
	tabledef.ParquetFormat: {
		input: parquetInput, output: parquetOutput, serde: parquetSerde, hasPartitions: true, hasSparkSchema: true,
		parameters: map[string]string{providerKey: "parquet", partitionerKey: "catalog", "classification": "parquet"},
	},
	tabledef.HudiFormat: {
		input: "org.apache.hudi.hadoop.HoodieParquetInputFormat", output: parquetOutput, serde: parquetSerde, hasPartitions: true, hasSparkSchema: true,
		parameters: map[string]string{providerKey: "hudi"},
	},
	// With Parquet's classes, Hive would read the files that the log has removed.
	tabledef.DeltaFormat: {
		input: "org.apache.hadoop.mapred.SequenceFileInputFormat", output: "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
		serde: textSerde, hasSparkSchema: true,
		parameters: map[string]string{providerKey: "delta", partitionerKey: "catalog", typeKey: "DELTA"},
	},
	tabledef.IcebergFormat: {
		input: icebergPrefix + "InputFormat", output: icebergPrefix + "OutputFormat", serde: icebergPrefix + "SerDe",
		parameters: map[string]string{typeKey: "ICEBERG", "storage_handler": icebergPrefix + "StorageHandler"},
	},
	// Every client has this serde, and so can describe the table. None has the input format, and so none reads the files as text.
	tabledef.LanceFormat: {
		input: "org.lance.mapred.LanceInputFormat", output: "org.lance.mapred.LanceOutputFormat", serde: textSerde,
		parameters: map[string]string{typeKey: "lance", "managed_by": "storage"},
	},
	symlinkFormat: {
		input: symlinkInput, output: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat", serde: parquetSerde, hasPartitions: true,
	},
}

// format returns a key of conventions, or else what the entry says of itself.
func (t Table) format() string {
	declared, provider := strings.ToLower(t.Parameters[typeKey]), strings.ToLower(t.Parameters[providerKey])
	switch {
	case t.isView():
		return "view"
	case t.InputFormat == symlinkInput:
		return symlinkFormat
	case declared == tabledef.LanceFormat, declared == tabledef.IcebergFormat, declared == tabledef.DeltaFormat, declared == tabledef.HudiFormat:
		return declared
	case provider == "org.apache.hudi", strings.Contains(t.InputFormat, ".Hoodie"):
		return tabledef.HudiFormat
	case provider != "" && provider != "hive":
		return strings.TrimPrefix(provider, "org.apache.spark.sql.")
	case strings.HasSuffix(t.InputFormat, "ParquetInputFormat") && t.Parameters["storage_handler"] == "":
		return tabledef.ParquetFormat
	}
	return cmp.Or(t.Parameters["storage_handler"], t.InputFormat, "unknown")
}

func (t Table) isView() bool { return strings.HasSuffix(t.Type, "VIEW") }

func (t Table) isTransactional() bool {
	return strings.EqualFold(t.Parameters["transactional"], "true")
}

// isSparks reports whether Spark reads the table with a source of its own, and not through Hive's classes.
func (t Table) isSparks() bool {
	return t.Parameters[providerKey] != "" && !strings.EqualFold(t.Parameters[providerKey], "hive")
}

// isProjected reports whether Athena computes the table's partitions.
func (t Table) isProjected() bool {
	return strings.EqualFold(t.Parameters["projection.enabled"], "true")
}

// findsOwnPartitions reports whether the entry's engine ignores the metastore's list of them.
func (t Table) findsOwnPartitions() bool {
	return t.isProjected() || t.format() == tabledef.ParquetFormat && t.isSparks() && t.Parameters[partitionerKey] != "catalog"
}

// isDerivedFrom reports whether a push made the entry beside another, as one of Hudi's further names.
func (t Table) isDerivedFrom(base Table) bool {
	return t.Name != base.Name && t.format() == tabledef.HudiFormat && base.format() == tabledef.HudiFormat && sameLocation(t.root(), base.root())
}

// isCommittedTo reports whether an engine commits to an Iceberg table by changing this entry, which is then ahead of any lake.
func (t Table) isCommittedTo() bool {
	return t.format() == tabledef.IcebergFormat && t.Parameters[pointerKey] != "" && !sameLocation(t.Parameters[pointerKey], t.Parameters[ownPointerKey])
}

// root returns the table's folder. Spark reads it from the serde, and may put a placeholder in the location.
func (t Table) root() string {
	if t.Parameters[providerKey] != "" || t.format() == tabledef.DeltaFormat {
		for key, value := range t.SerdeParameters {
			if strings.EqualFold(key, pathKey) && value != "" {
				return value
			}
		}
	}
	return t.Location
}

// pieceBytes is the longest parameter that every schema of Hive's database holds.
const pieceBytes = 4000

// putPieces stores a text of any length as Spark does.
func putPieces(parameters map[string]string, key, text string) {
	count := 0
	for ; text != ""; count++ {
		end := min(len(text), pieceBytes)
		for end < len(text) && end > pieceBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		parameters[fmt.Sprintf("%s.part.%d", key, count)], text = text[:end], text[end:]
	}
	if count > 0 {
		parameters[key+".numParts"] = strconv.Itoa(count)
	}
}

// joinPieces also reads a text that is stored whole. It returns "" if there is none.
func joinPieces(parameters map[string]string, key string) (string, error) {
	if whole, isWhole := parameters[key]; isWhole {
		return whole, nil
	}
	pieces, err := numbered(parameters, key+".numParts", key+".part.")
	return strings.Join(pieces, ""), err
}

// numbered returns the values of a list that has one parameter for its length and one for each item.
func numbered(parameters map[string]string, countKey, prefix string) (values []string, _ error) {
	count, err := strconv.Atoi(cmp.Or(parameters[countKey], "0"))
	if err != nil {
		return nil, fmt.Errorf("its parameter %s is not a number", countKey)
	}
	for i := range count {
		value, isThere := parameters[prefix+strconv.Itoa(i)]
		if !isThere {
			return nil, fmt.Errorf("its parameter %s%d is missing", prefix, i)
		}
		values = append(values, value)
	}
	return values, nil
}
