package indexes

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"lancegate/indexes/internal/indexpb"
	"lancegate/knn"
	"lancegate/lancefmt/table"
)

// CarriedBy returns the ids of the fields that an entry declares as carried.
func CarriedBy(entry *table.Index) []int32 {
	if entry.TypeURL == flagFreeTypeURL && len(entry.Fields) > 0 {
		return slices.Concat(entry.Fields[1:], entry.Fields[:1])
	}
	return entry.Covering
}

// freeOfFlags turns a new entry into the form that sets no feature flag: official Lance ignores its type,
// yet drops from it the fragments in which it rewrites any of its fields.
func freeOfFlags(entry *table.Index) {
	entry.TypeURL, entry.Fields, entry.Covering = flagFreeTypeURL, entry.Fields[:len(entry.Fields)-1], nil
}

// MetricOf returns the distance of a segment, if its entry declares one of the kind that Build writes. It reads no file.
func MetricOf(entry *table.Index) (metric knn.Metric, isOurs bool) {
	var details indexpb.VectorDetails
	isOurs = (entry.TypeURL == ownTypeURL || entry.TypeURL == flagFreeTypeURL || strings.EqualFold(entry.TypeURL, lanceTypeURL)) &&
		entry.Version == rabitQVersion && len(entry.Fields) > 0 && slices.Contains(CarriedBy(entry), entry.Fields[0]) &&
		proto.Unmarshal(entry.Details, &details) == nil && uint32(details.GetMetric()) <= uint32(knn.InnerProduct)
	return knn.Metric(details.GetMetric()), isOurs
}
