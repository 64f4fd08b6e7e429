package timeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"unique"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// Metadata is what a commit says of itself. It never changes.
type Metadata struct {
	Operation string
	Writes    []Write
	Replaced  []Group
	// Schema is Avro's JSON, and Evolved is Hudi's own, with an id for each field. Either may be empty.
	Schema, Evolved string
	// Signature is set in the commits that Lancegate writes.
	Signature string
	// IsBlank is set for an empty file, which says nothing of what was written.
	IsBlank bool
}

// Group names a file group.
type Group struct{ Partition, ID string }

// Write is one file that a commit wrote or appended to.
type Write struct {
	Group
	// Name is the last part of the path.
	Name string
	// Previous is the instant of the group's earlier base file, or empty.
	Previous string
	// Rows counts deletions too.
	Rows, Bytes int64
}

// The keys of a commit's extra metadata.
const (
	schemaKey    = "schema"
	signatureKey = "lancegate.commit"
	evolvedKey   = "latest_schema"
)

// storedCommit is the part of Hudi's commit metadata that is read, in JSON or in Avro.
type storedCommit struct {
	Writes    map[string][]storedWrite `json:"partitionToWriteStats"     avro:"partitionToWriteStats"`
	Extra     map[string]string        `json:"extraMetadata"             avro:"extraMetadata"`
	Operation string                   `json:"operationType"             avro:"operationType"`
	Replaced  map[string][]string      `json:"partitionToReplaceFileIds" avro:"partitionToReplaceFileIds"`
}

// storedWrite is a part of Hudi's HoodieWriteStat.
type storedWrite struct {
	ID       string `json:"fileId"          avro:"fileId"`
	Path     string `json:"path"            avro:"path"`
	Previous string `json:"prevCommit"      avro:"prevCommit"`
	Rows     int64  `json:"numWrites"       avro:"numWrites"`
	Deletes  int64  `json:"numDeletes"      avro:"numDeletes"`
	Bytes    int64  `json:"fileSizeInBytes" avro:"fileSizeInBytes"`
}

func (s *storedCommit) trimmed() *Metadata {
	// Most commits repeat the schema of the one before.
	m := &Metadata{
		Operation: strings.ToLower(s.Operation), Signature: strings.Clone(s.Extra[signatureKey]),
		Schema: unique.Make(s.Extra[schemaKey]).Value(), Evolved: unique.Make(s.Extra[evolvedKey]).Value(),
	}
	for partition, writes := range s.Writes {
		for _, w := range writes {
			if !IsInstant(w.Previous) {
				w.Previous = ""
			}
			if w.Path != "" {
				m.Writes = append(m.Writes, Write{Group: Group{partition, w.ID}, Name: path.Base(w.Path), Previous: w.Previous, Rows: w.Rows + w.Deletes, Bytes: w.Bytes})
			}
		}
	}
	for partition, ids := range s.Replaced {
		for _, id := range ids {
			m.Replaced = append(m.Replaced, Group{partition, id})
		}
	}
	return m
}

func (m *Metadata) size() int {
	const bytesPerFile = 256
	return bytesPerFile * (2 + len(m.Writes) + len(m.Replaced))
}

// decode reads JSON, or the first record of an Avro container.
func decode(data []byte, into any) error {
	if !bytes.HasPrefix(data, []byte("Obj\x01")) {
		return json.Unmarshal(data, into)
	}
	reader, err := ocf.NewReader(bytes.NewReader(data), ocf.WithDecodeOpts(avro.SkipUnknown()))
	if err != nil {
		return err
	}
	return errors.Join(reader.Decode(into), reader.Close())
}

// ParseMetadata reads the file of a completed commit.
func ParseMetadata(data []byte) (*Metadata, error) {
	var stored storedCommit
	if len(data) == 0 {
		return &Metadata{IsBlank: true}, nil
	} else if err := decode(data, &stored); errors.Is(err, io.EOF) {
		return nil, sqlerr.Corrupt("the metadata of a commit is cut short")
	} else if err != nil {
		return nil, sqlerr.Corrupt("the metadata of a commit does not parse: %v", err)
	}
	return stored.trimmed(), nil
}

// cachedFile parses a file that never changes.
func cachedFile[T any](ctx context.Context, l Layout, key string, parse func(data []byte) (T, int, error)) (parsed T, _ error) {
	identity, err := l.Lake.Stat(store.AllowStale(ctx), key)
	if err != nil {
		return parsed, err
	}
	return store.Cached(l.Cache, store.CacheKey{Object: identity, Kind: "hudi instants"}, func() (_ T, size int, _ error) {
		data, err := store.ReadAll(store.AllowStale(ctx), l.Lake, key)
		if err != nil {
			return parsed, 0, err
		} else if parsed, size, err = parse(data); err != nil {
			err = fmt.Errorf("file %q: %w", key, err)
		}
		return parsed, size, err
	})
}

// Known returns a commit's metadata if it has been read, and otherwise nil.
func (c *Commit) Known() *Metadata { return c.metadata.Load() }

// Metadata reads what a commit says of itself.
func (t *Timeline) Metadata(ctx context.Context, c *Commit) (*Metadata, error) {
	if known := c.Known(); known != nil {
		return known, nil
	}
	m, err := cachedFile(ctx, t.Layout, t.Active+"/"+c.File, func(data []byte) (*Metadata, int, error) {
		m, err := ParseMetadata(data)
		if err != nil {
			return nil, 0, err
		}
		return m, m.size(), nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		m, err = t.movedToArchive(ctx, c, err)
	}
	c.metadata.Store(m)
	return m, err
}

// movedToArchive finds a commit that has been archived since the timeline was listed.
func (t *Timeline) movedToArchive(ctx context.Context, c *Commit, missing error) (*Metadata, error) {
	archived, err := t.readArchive(store.Fresh(ctx))
	for _, other := range archived {
		if other.Requested == c.Requested {
			return other.Known(), nil
		}
	}
	return nil, errors.Join(missing, err)
}

// isClustering reads the plan of a pending instant.
func (t *Timeline) isClustering(ctx context.Context, file string) (bool, error) {
	if !strings.HasSuffix(file, Replace+".requested") {
		return false, nil
	}
	var plan storedCommit
	data, err := store.ReadAll(ctx, t.Lake, t.Active+"/"+file)
	return err == nil && decode(data, &plan) == nil && plan.Operation == "CLUSTER", store.Outage(err)
}
