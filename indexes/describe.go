package indexes

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"lancegate/indexes/internal/indexpb"
	"lancegate/knn"
	"lancegate/lancefmt/table"
)

// MetricOf returns the distance of a segment, if its entry declares one of the kind that Build writes. It reads no file.
func MetricOf(entry *table.Index) (metric knn.Metric, isOurs bool) {
	var details indexpb.VectorDetails
	isOurs = (entry.TypeURL == ownTypeURL || strings.EqualFold(entry.TypeURL, lanceTypeURL)) &&
		entry.Version == rabitQVersion && len(entry.Fields) > 0 && slices.Contains(entry.Covering, entry.Fields[0]) &&
		proto.Unmarshal(entry.Details, &details) == nil && uint32(details.GetMetric()) <= uint32(knn.InnerProduct)
	return knn.Metric(details.GetMetric()), isOurs
}
