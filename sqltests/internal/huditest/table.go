package huditest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"
)

// Table writes a Hudi table file by file, for the timelines and faults that Spark does not produce on demand.
// Its columns are id, ts and name, and it is ordered by ts.
type Table struct {
	tb      testing.TB
	Folder  string
	Version int
	// GroupRows is the size of row groups.
	GroupRows int64
}

// Row is a record. Time is its commit time, and empty for a NULL.
type Row struct {
	Time   string
	ID, TS int64
	Name   string
}

// Instant returns one of a run of valid instants.
func Instant(n int) string { return fmt.Sprintf("2025010100%02d%02d000", n/60, n%60) }

const (
	ownFields = `{"name":"id","type":"long"},{"name":"ts","type":"long"},{"name":"name","type":"string"}`
	ownSchema = `{"type":"record","name":"row","fields":[` + ownFields + `]}`
	logSchema = `{"type":"record","name":"row","fields":[{"name":"_hoodie_commit_time","type":["null","string"]},{"name":"_hoodie_record_key","type":"string"},` + ownFields + `]}`
)

// New makes an empty table that orders by event time, unless some further properties say otherwise.
func New(tb testing.TB, folder string, version int, properties ...string) *Table {
	tb.Helper()
	t := &Table{tb: tb, Folder: folder, Version: version, GroupRows: 1000}
	t.Configure(properties...)
	return t
}

// Configure replaces the further properties.
func (t *Table) Configure(properties ...string) {
	ordering := "hoodie.record.merge.mode=EVENT_TIME_ORDERING"
	if t.Version < 8 {
		ordering = "hoodie.compaction.payload.class=org.apache.hudi.common.model.DefaultHoodieRecordPayload"
	}
	t.Put(".hoodie/hoodie.properties", []byte(strings.Join(append([]string{
		"hoodie.table.name=t", fmt.Sprint("hoodie.table.version=", t.Version), "hoodie.table.type=MERGE_ON_READ", ordering,
		"hoodie.table.recordkey.fields=id", "hoodie.table.precombine.field=ts", "hoodie.table.create.schema=" + ownSchema,
	}, properties...), "\n")))
}

// Put replaces a file of the table.
func (t *Table) Put(name string, data []byte) {
	path := filepath.Join(t.Folder, name)
	require.NoError(t.tb, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t.tb, os.WriteFile(path+".new", data, 0o600))
	require.NoError(t.tb, os.Rename(path+".new", path))
}

// Remove deletes the files that a pattern matches, of which there must be some.
func (t *Table) Remove(pattern string) {
	paths, err := filepath.Glob(filepath.Join(t.Folder, pattern))
	require.NoError(t.tb, err)
	require.NotEmpty(t.tb, paths, pattern)
	for _, path := range paths {
		require.NoError(t.tb, os.Remove(path))
	}
}

// Timeline returns the name of a file in the timeline.
func (t *Table) Timeline(name string) string {
	if t.Version < 8 {
		return ".hoodie/" + name
	}
	return ".hoodie/timeline/" + name
}

// Commit is a write that has been requested.
type Commit struct {
	table           *Table
	Instant, Action string
	Operation       string
	// Replaced holds ids of file groups.
	Replaced []string
	stats    []map[string]any
}

// Begin requests a write.
func (t *Table) Begin(instant, action string) *Commit {
	t.Put(t.Timeline(instant+"."+action+".requested"), nil)
	if action == "compaction" {
		return &Commit{table: t, Instant: instant, Action: "commit", Operation: "COMPACT"}
	}
	return &Commit{table: t, Instant: instant, Action: action, Operation: "UPSERT"}
}

// Complete returns the commit's cursor. Its metadata is JSON, which the gateway reads in every table version.
func (c *Commit) Complete(at string) (cursor string) {
	name := c.Instant + "_" + at
	if c.table.Version < 8 {
		name, at = c.Instant, c.Instant
	}
	c.table.Put(c.table.Timeline(name+"."+c.Action), []byte(JSON(c.table.tb, map[string]any{
		"partitionToWriteStats": map[string]any{"": c.stats}, "partitionToReplaceFileIds": map[string]any{"": c.Replaced},
		"extraMetadata": map[string]string{"schema": ownSchema}, "operationType": c.Operation,
	})))
	return at
}

// Base writes a base file, after that of a previous instant or of "null", and returns its name.
func (c *Commit) Base(group, previous string, rows ...Row) string {
	text, number := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "_hoodie_commit_time", Type: text, Nullable: true}, {Name: "_hoodie_record_key", Type: text},
		{Name: "id", Type: number}, {Name: "ts", Type: number}, {Name: "name", Type: text},
	}, nil))
	for _, row := range rows {
		builder.Field(0).(*array.StringBuilder).AppendValues([]string{row.Time}, []bool{row.Time != ""})
		builder.Field(1).(*array.StringBuilder).Append(fmt.Sprint(row.ID))
		builder.Field(2).(*array.Int64Builder).Append(row.ID)
		builder.Field(3).(*array.Int64Builder).Append(row.TS)
		builder.Field(4).(*array.StringBuilder).Append(row.Name)
	}
	var data bytes.Buffer
	table := array.NewTableFromRecords(builder.Schema(), []arrow.RecordBatch{builder.NewRecordBatch()})
	require.NoError(c.table.tb, pqarrow.WriteTable(table, &data, c.table.GroupRows, parquet.NewWriterProperties(), pqarrow.DefaultWriterProps()))
	name := group + "_0-0-0_" + c.Instant + ".parquet"
	c.table.Put(name, data.Bytes())
	c.stats = append(c.stats, map[string]any{"fileId": group, "path": name, "prevCommit": previous, "numWrites": len(rows), "fileSizeInBytes": data.Len()})
	return name
}

// Log writes some blocks on top of the base file of an instant, and returns the name of their file. In version 6 it appends.
func (c *Commit) Log(group, base string, blocks ...[]byte) string {
	name := "." + group + "_" + c.Instant + ".log.1_0-0-0"
	if c.table.Version < 8 {
		name = "." + group + "_" + base + ".log.1_0-0-0"
	}
	earlier, _ := os.ReadFile(filepath.Join(c.table.Folder, name)) // which need not exist
	c.table.Put(name, append(earlier, bytes.Join(blocks, nil)...))
	c.stats = append(c.stats, map[string]any{"fileId": group, "path": name, "prevCommit": base, "numWrites": len(blocks)})
	return name
}

func appendSized(dst, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(data))), data...)
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

// Block frames the content of a block of some type, with entries of its header beside the instant.
func (c *Commit) Block(kind uint32, header map[uint32]string, content []byte) []byte {
	order := binary.BigEndian
	body := order.AppendUint32(order.AppendUint32(order.AppendUint32(nil, 1), kind), uint32(1+len(header)))
	body = appendSized(order.AppendUint32(body, 0), []byte(c.Instant))
	for key, value := range header {
		body = appendSized(order.AppendUint32(body, key), []byte(value))
	}
	body = order.AppendUint32(append(order.AppendUint64(body, uint64(len(content))), content...), 0)
	block := append(order.AppendUint64([]byte("#HUDI#"), uint64(len(body)+8)), body...)
	return order.AppendUint64(block, uint64(len(block)))
}

// Data returns an Avro block.
func (c *Commit) Data(rows ...Row) []byte {
	content := binary.BigEndian.AppendUint32([]byte{0, 0, 0, 3}, uint32(len(rows)))
	for _, row := range rows {
		record := []byte{0}
		if row.Time != "" {
			record = appendText([]byte{2}, row.Time)
		}
		record = binary.AppendVarint(binary.AppendVarint(appendText(record, fmt.Sprint(row.ID)), row.ID), row.TS)
		content = appendSized(content, appendText(record, row.Name))
	}
	return c.Block(3, map[uint32]string{2: logSchema}, content)
}

// Delete returns a delete block for one key. A ts of 0 beats any row.
func (c *Commit) Delete(id, ts int64) []byte {
	const intBranch, longBranch = 2, 3
	list, branch := append(appendText([]byte{2, 2}, fmt.Sprint(id)), 0), int64(longBranch)
	if ts == 0 {
		branch = intBranch
	}
	return c.Block(1, nil, appendSized([]byte{0, 0, 0, 3}, append(binary.AppendVarint(binary.AppendVarint(list, branch), ts), 0)))
}
