package iceberg

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/apache/iceberg-go"

	"lancegate/internal/sqlerr"
)

const (
	newestVersion = 3
	// maxMetadataBytes bounds what a compressed file may grow to.
	maxMetadataBytes = 1 << 30
	// maxDepth is far above what real schemas need. The library reads a type once for each level around it.
	maxDepth = 200
)

// header is what tells one metadata file from its rivals.
type header struct {
	Version       int    `json:"format-version"`
	UUID          string `json:"table-uuid"`
	UpdatedMillis int64  `json:"last-updated-ms"`
	CurrentID     *int64 `json:"current-snapshot-id"`
	// previous is the name of the file that this one replaced, if any.
	previous string
}

func (h *header) hasSnapshot() bool { return h.CurrentID != nil && *h.CurrentID != -1 }

// metadata is what a reader needs of one metadata file. It does not change once made.
type metadata struct {
	header
	Root        string                   `json:"location"`
	Schemas     []*iceberg.Schema        `json:"schemas"`
	SchemaID    *int                     `json:"current-schema-id"`
	Specs       []*iceberg.PartitionSpec `json:"partition-specs"`
	Properties  map[string]string        `json:"properties"`
	Snapshots   []*snapshot              `json:"snapshots"`
	SnapshotLog []logEntry               `json:"snapshot-log"`
	Refs        map[string]ref           `json:"refs"`
	// Version 1 may have only these.
	OnlySchema *iceberg.Schema `json:"schema"`
	OnlySpec   json.RawMessage `json:"partition-spec"`

	schema *iceberg.Schema
	// current is nil for a table that was never written to.
	current *snapshot
	byID    map[int64]*snapshot
	// mapping names the columns of files without field ids. It is nil if the table has none.
	mapping iceberg.NameMapping
}

type snapshot struct {
	ID           int64          `json:"snapshot-id"`
	ParentID     *int64         `json:"parent-snapshot-id"`
	Millis       int64          `json:"timestamp-ms"`
	ManifestList string         `json:"manifest-list"`
	Manifests    []string       `json:"manifests"`
	Summary      map[string]any `json:"summary"`
	SchemaID     *int           `json:"schema-id"`
	KeyID        string         `json:"key-id"`
}

// says returns a value of the summary, or "".
func (s *snapshot) says(key string) string {
	text, _ := s.Summary[key].(string)
	return text
}

// logEntry says when a snapshot became the current one.
type logEntry struct {
	ID     int64 `json:"snapshot-id"`
	Millis int64 `json:"timestamp-ms"`
}

type ref struct {
	ID   int64  `json:"snapshot-id"`
	Type string `json:"type"`
}

func inflate(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	} else if data, err = io.ReadAll(io.LimitReader(reader, maxMetadataBytes+1)); len(data) > maxMetadataBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "it inflates to more than %d bytes", maxMetadataBytes)
	}
	return data, err
}

// depthOf returns how deep the objects and arrays of a JSON text are nested.
func depthOf(data []byte) (deepest int) {
	for i, depth, inString := 0, 0, false; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == '{' || c == '['):
			depth++
			deepest = max(deepest, depth)
		case !inString && (c == '}' || c == ']'):
			depth--
		}
	}
	return deepest
}

func parseHeader(data []byte) (_ *header, size int, err error) {
	var parsed struct {
		header
		Log []struct {
			File string `json:"metadata-file"`
		} `json:"metadata-log"`
	}
	if data, err = inflate(data); err != nil {
		return nil, 0, err
	} else if err := json.Unmarshal(data, &parsed); err != nil {
		return nil, 0, err
	} else if parsed.Version < 1 {
		return nil, 0, errors.New("it gives no format version")
	} else if n := len(parsed.Log); n > 0 {
		parsed.previous = path.Base(parsed.Log[n-1].File)
	}
	const bytesPerHeader = 256
	return new(parsed.header), bytesPerHeader, nil
}

func parseMetadata(data []byte) (_ *metadata, size int, err error) {
	if data, err = inflate(data); err != nil {
		return nil, 0, err
	}
	m := &metadata{}
	if depthOf(data) > maxDepth {
		return nil, 0, sqlerr.New(sqlerr.ProgramLimitExceeded, "it is nested more than %d deep", maxDepth)
	}
	if err = json.Unmarshal(data, m); err != nil {
		// A later version may hold anything, so its number is the better explanation.
		if h, _, failure := parseHeader(data); failure == nil {
			m.header = *h
		}
	}
	switch {
	case m.Version > newestVersion:
		return nil, 0, sqlerr.Unsupported("Iceberg format version %d is not supported", m.Version)
	case err != nil:
		return nil, 0, err
	case m.Version < 1 || m.Root == "":
		return nil, 0, errors.New("it lacks the format version or the table's location")
	case slices.Contains(m.Schemas, nil) || slices.Contains(m.Specs, nil) || slices.Contains(m.Snapshots, nil):
		return nil, 0, errors.New("a schema, a partition spec or a snapshot is null")
	}
	const timesItsSize = 3
	return m, timesItsSize * len(data), errors.Join(m.findLayout(), m.findSnapshots())
}

func (m *metadata) findLayout() error {
	if m.SchemaID != nil {
		m.schema = m.schemaOf(*m.SchemaID)
	}
	if m.schema == nil && m.OnlySchema == nil {
		return errors.New("it lacks the current schema")
	} else if m.schema == nil {
		m.schema, m.Schemas = m.OnlySchema, append(m.Schemas, m.OnlySchema)
	}
	if m.Specs == nil && m.OnlySpec != nil {
		if err := json.Unmarshal(fmt.Appendf(nil, `[{"spec-id": 0, "fields": %s}]`, m.OnlySpec), &m.Specs); err != nil {
			return err
		}
	}
	if text, isMapped := m.Properties["schema.name-mapping.default"]; isMapped {
		if err := json.Unmarshal([]byte(text), &m.mapping); err != nil {
			return fmt.Errorf("its name mapping: %w", err)
		}
	}
	return nil
}

func (m *metadata) findSnapshots() error {
	m.byID = make(map[int64]*snapshot, len(m.Snapshots))
	for _, s := range m.Snapshots {
		m.byID[s.ID] = s
	}
	main, hasMain := m.Refs["main"]
	if m.hasSnapshot() {
		if m.current = m.byID[*m.CurrentID]; m.current == nil {
			return fmt.Errorf("it lacks the current snapshot, %d", *m.CurrentID)
		}
	}
	if hasMain && (m.current == nil || m.current.ID != main.ID) {
		return fmt.Errorf("its main branch is at snapshot %d, which is not the current one", main.ID)
	}
	return nil
}

// schemaOf returns nil for one that the table has dropped.
func (m *metadata) schemaOf(id int) *iceberg.Schema {
	if at := slices.IndexFunc(m.Schemas, func(schema *iceberg.Schema) bool { return schema.ID == id }); at >= 0 {
		return m.Schemas[at]
	}
	return nil
}

// ancestors returns a snapshot, which may be nil, and then its parents as far as they have not expired.
func (m *metadata) ancestors(s *snapshot) (line []*snapshot) {
	for s != nil && len(line) < len(m.byID) {
		if line = append(line, s); s.ParentID == nil {
			break
		}
		s = m.byID[*s.ParentID]
	}
	return line
}
