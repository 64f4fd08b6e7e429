package hudi

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/source/hudi/internal/timeline"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Change is a transaction's writes to one table. It must end in Abort, which after a Commit does nothing.
type Change struct {
	// described is the table's columns and properties as the change leaves them.
	described *Source
	// began is the mode that the table had, and hasCommits is set if it had rows.
	began             mode
	isNew, hasCommits bool

	// buffered holds the rows of each partition that are in no file yet.
	buffered      map[string][]columnar.Batch
	bufferedBytes int
	// instant is the requested time of the commit. It is taken when the first file is written.
	instant string
	files   []writtenFile
	// ownsFolder is set once a new table has claimed its folder. isDecided is set once the commit may have landed.
	ownsFolder, isDecided bool
}

type writtenFile struct {
	slice
	mode mode
}

// Create starts a new table, with the options of its WITH.
func (l Location) Create(columns []tabledef.Column, options map[string]string) (*Change, error) {
	if err := checkColumns(columns); err != nil {
		return nil, err
	}
	p, err := newProperties(l.Name.Table, columns, options)
	if err != nil {
		return nil, err
	}
	c := &Change{isNew: true, described: &Source{state: state{Location: l}, schema: &schema{avro: p[schemaKey]}}}
	return c, c.describe(p)
}

// describe gives the change other properties.
func (c *Change) describe(p properties) (err error) {
	at := state{Location: c.described.Location}
	if at.config, err = parseConfig(p.encode()); err != nil {
		return err
	} else if at.timeline, err = timeline.New(at.layout(at.config), nil); err != nil {
		return err
	}
	columns, err := at.describe(c.described.avro)
	if err == nil {
		c.described = &Source{state: at, schema: columns}
	}
	return err
}

// Edit starts changes to a table that Lancegate has made, and that no other engine has written to.
func (s *Source) Edit(ctx context.Context) (*Change, error) {
	if err := s.checkOurs(ctx); err != nil {
		return nil, err
	}
	return &Change{described: s, began: s.config.mode, hasCommits: len(s.commits) > 0}, nil
}

// Definition describes the table as the change leaves it.
func (c *Change) Definition() *tabledef.Table { return c.described.definition }

// Summary describes the table, without its size.
func (c *Change) Summary() *tabledef.Summary {
	return &tabledef.Summary{Table: c.Definition(), Format: tabledef.HudiFormat, Folder: c.described.Folder}
}

// IsNew reports whether the change came from Create.
func (c *Change) IsNew() bool { return c.isNew }

// Rename gives the table the name that the transaction has for it.
func (c *Change) Rename(name tabledef.Name) { c.described = c.described.Named(name) }

// StoredTypes returns the Arrow type of each column. Append takes those that are not computed.
func (c *Change) StoredTypes() (types []arrow.DataType) {
	for _, field := range c.described.fields {
		types = append(types, field.Type)
	}
	return types
}

// SetOptions changes the mode. It cannot gain a column once there are rows, which would lack it.
func (c *Change) SetOptions(options map[string]string) error {
	for _, option := range slices.Sorted(maps.Keys(options)) {
		if !isModeOption(option) {
			return errOption(option)
		}
	}
	current := c.described.config
	chosen, err := chosenMode(current.mode, options)
	if err != nil {
		return err
	} else if c.hasCommits && chosen&^c.began != 0 || (c.files != nil || c.buffered != nil) && chosen&^current.mode != 0 {
		return errWidened(current.mode, chosen)
	}
	p := maps.Clone(current.properties)
	chosen.store(p)
	return c.describe(p)
}

func errWidened(from, to mode) error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cannot widen %s from %s to %s, because the table has rows without those fields", modeKey, from, to).
		WithDetail("Neither %s nor %s can be turned on once a table has data.", populateKey, commitTimeKey).
		WithHint("Copy the rows to a new table that has the mode.")
}

// Preview returns the table as the transaction sees it: its rows on top of a committed state, which is nil for a new table.
func (c *Change) Preview(ctx context.Context, committed *Source) (*Source, error) {
	if err := c.flush(ctx); err != nil {
		return nil, err
	} else if committed == nil {
		committed = &Source{state: c.described.state, listed: &atomic.Pointer[inventory]{}}
		committed.listed.Store(&inventory{ledger: &ledger{}})
	}
	preview := *committed
	preview.config, preview.schema, preview.uncommitted = c.described.config, c.described.schema, nil
	for i := range c.files {
		preview.uncommitted = append(preview.uncommitted, new(c.files[i].slice))
	}
	return &preview, nil
}

// Mark is a state of a change that Rewind can return to.
type Mark struct {
	described *Source
	files     int
}

// Mark writes out the buffered rows.
func (c *Change) Mark(ctx context.Context) (Mark, error) {
	err := c.flush(ctx)
	return Mark{described: c.described, files: len(c.files)}, err
}

// Rewind undoes all that came after a mark.
func (c *Change) Rewind(ctx context.Context, to Mark) error {
	var failures []error
	for _, f := range c.files[to.files:] {
		failures = append(failures, c.described.Lake.Remove(ctx, c.described.keyOf(f.Partition, f.base.name)))
	}
	c.described, c.files, c.buffered, c.bufferedBytes = to.described, c.files[:to.files], nil, 0
	if len(c.files) == 0 {
		c.files = nil
	}
	return errors.Join(failures...)
}

// Abort removes what the change has written. The instant goes last, since it is what tells readers to pass over the files.
func (c *Change) Abort(ctx context.Context) error {
	at := c.described
	if c.isDecided {
		return nil
	} else if c.ownsFolder {
		return at.Lake.RemoveTree(ctx, at.Folder)
	} else if err := c.Rewind(ctx, Mark{described: at}); err != nil || c.instant == "" {
		return err
	}
	return c.dropInstant(ctx)
}
