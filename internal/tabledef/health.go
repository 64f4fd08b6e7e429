package tabledef

// IndexHealth is how well an index serves one version of its table. Its other fields are those of indexes.Health.
type IndexHealth struct {
	Name                                 string
	Segments, IndexedRows, UnindexedRows int
	Lists, Probes                        int
	Recall                               float64
	Unused                               string
	// Failure is nil if the index can be read.
	Failure error
}
