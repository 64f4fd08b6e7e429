// Package record keeps what a lake's folders cannot say: its views, its empty schemas, and the tables
// whose folders do not match their names. docs/storage.md describes the format.
//
// The record is one JSON document. Each change writes the whole of it under the next number, on the
// condition that no file has that number, and the highest number counts.
package record

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

const format = 1

// Record is part of the stored format. What its maps hold is replaced and never changed.
type Record struct {
	Schemas map[string]Schema `json:"schemas,omitempty"`
	// Folders places the tables that are not in the folder of their name. A folder that may be
	// moving is followed by where it goes.
	Folders map[tabledef.Name][]string       `json:"folders,omitempty"`
	Views   map[tabledef.Name]*tabledef.View `json:"views,omitempty"`
	// Dropped holds, by folder, the tables whose files are still to be deleted.
	Dropped map[string]Dropped `json:"dropped,omitempty"`
	// Links holds the tables of each foreign key, by its id.
	Links map[string]tabledef.Link `json:"links,omitempty"`
}

// Schema exists whether or not it has a folder. If Dropped, it instead exists only while its folder holds a table.
type Schema struct {
	Comment string `json:"comment,omitempty"`
	Dropped bool   `json:"dropped,omitempty"`
}

// Dropped hides a table for as long as its newest version is the one that was dropped.
type Dropped struct {
	Name tabledef.Name `json:"name"`
	// Version is the seal of that version. It is empty until the drop commits.
	Version string    `json:"version"`
	At      time.Time `json:"at"`
}

type document struct {
	Format int `json:"format"`
	Record
}

func cloned[K comparable, V any](m map[K]V) map[K]V {
	copied := make(map[K]V, len(m))
	maps.Copy(copied, m)
	return copied
}

// Clone returns a record whose maps can be changed.
func (r Record) Clone() Record {
	return Record{Schemas: cloned(r.Schemas), Folders: cloned(r.Folders), Views: cloned(r.Views), Dropped: cloned(r.Dropped), Links: cloned(r.Links)}
}

// Equal reports whether two records would be stored alike.
func (r Record) Equal(other Record) bool {
	ours, err := r.encode()
	theirs, _ := other.encode()
	return err == nil && slices.Equal(ours, theirs)
}

func (r Record) encode() ([]byte, error) { return json.Marshal(document{Format: format, Record: r}) }

func decode(data []byte) (Record, error) {
	var header struct{ Format int }
	if err := json.Unmarshal(data, &header); err == nil && header.Format > format {
		return Record{}, sqlerr.Unsupported("it has format %d", header.Format).WithHint("Use a later release of Lancegate.")
	}
	var read document
	err := json.Unmarshal(data, &read)
	if err == nil && read.Format == format && read.isSound() {
		return read.Record, nil
	}
	return Record{}, sqlerr.Corrupt("it does not parse").WithHint("Delete that file to go back to the one before it.")
}

func (r Record) isSound() bool {
	for _, folders := range r.Folders {
		if len(folders) == 0 || slices.Contains(folders, "") {
			return false
		}
	}
	for folder, dropped := range r.Dropped {
		if folder == "" || dropped.Version == "" {
			return false
		}
	}
	for _, view := range r.Views {
		if view == nil || !view.IsSound() {
			return false
		}
	}
	return true
}
