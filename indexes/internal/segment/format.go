// Package segment reads and writes the two files of one IVF_RQ index segment.
//
// index.idx has no rows; a global buffer holds the centroids. auxiliary.idx has a row for each
// indexed row, list by list: its id, its code, three factors, and then the carried columns, which
// are all the columns that the quantiser does not own. The rows that no list can take follow the
// last list, where official readers do not look.
package segment

import (
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/sqlerr"
	"lancegate/knn"
)

// The files of a segment.
const (
	IndexFile     = "index.idx"
	AuxiliaryFile = "auxiliary.idx"
)

// Keys of the files' schema metadata. All but the last two are Lance's.
const (
	indexKey    = "lance:index"
	ivfKey      = "lance:ivf"
	flatKey     = "lance:flat"
	distanceKey = "distance_type"
	storageKey  = "storage_metadata"
	coveringKey = "covering_field_ids"
	ownKey      = "lancegate:segment"
	spreadsKey  = "lancegate:spreads"
)

const (
	tensorFloat16 = 1
	tensorFloat32 = 2
)

var metricNames = map[knn.Metric]string{knn.L2: "l2", knn.Cosine: "cosine", knn.InnerProduct: "dot"}

// quantiserColumns are the columns that we write, in order.
var quantiserColumns = []string{"_rowid", "_rabit_codes", "__add_factors", "__scale_factors", "__error_factors"}

// ReservedColumns are the names that belong to the quantiser, with those of multi-bit codes.
var ReservedColumns = append([]string{"__ex_codes", "__blocked_ex_codes", "__add_factors_ex", "__scale_factors_ex"}, quantiserColumns...)

func quantiserTypes(codeBytes int) []arrow.DataType {
	float := arrow.PrimitiveTypes.Float32
	return []arrow.DataType{arrow.PrimitiveTypes.Uint64, arrow.FixedSizeListOf(int32(codeBytes), arrow.PrimitiveTypes.Uint8), float, float, float}
}

// storage is Lance's description of RaBitQ codes.
type storage struct {
	MatrixPosition *int `json:"rotate_mat_position"`
	// Signs holds bytes, which as a []byte would be written in base64.
	Signs     []uint16 `json:"fast_rotation_signs"`
	Rotation  string   `json:"rotation_type"`
	CodeBits  int      `json:"code_dim"`
	Bits      int      `json:"num_bits"`
	Packed    bool     `json:"packed"`
	Estimator string   `json:"query_estimator"`
}

// formatVersion is that of Facts. A segment of a later one is not used.
const formatVersion = 1

// Facts is what a segment records beyond Lance's format. It is stored as JSON.
type Facts struct {
	Format int `json:"format"`
	// TableVersion and Fragments say which rows were indexed, and as they stood when.
	TableVersion uint64     `json:"table_version"`
	Fragments    []Fragment `json:"fragments"`
	// Rows counts all rows. After the lists come the Irregular ones, and then those whose distance is always NaN or NULL.
	Rows      int     `json:"rows"`
	Irregular int     `json:"irregular"`
	Curves    []Curve `json:"recall"`
	// AskedLists is the index's option, or 0.
	AskedLists int `json:"lists,omitempty"`
	// Plan is the id of the distributed build that made the segment, or "".
	Plan string `json:"plan,omitempty"`
}

// Fragment is a table fragment as it was indexed.
type Fragment struct {
	ID          uint32 `json:"id"`
	Fingerprint uint64 `json:"files,string"`
	Deletions   uint64 `json:"deletions,string"`
}

// Curve says what share of a query's K nearest rows lies, at least, in the lists within each of some reaches.
// See knn.Stop. Probes holds the mean number of those lists. A curve without Reach is for just so many lists.
type Curve struct {
	K      int       `json:"k"`
	Reach  []float32 `json:"reach"`
	Probes []int     `json:"probes"`
	Recall []float32 `json:"recall"`
}

func toJSON(value any) string {
	text, _ := json.Marshal(value) // the values here are plain data
	return string(text)
}

func damaged(format string, args ...any) error {
	return sqlerr.New(sqlerr.DataCorrupted, format, args...)
}
