package hudi

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/source/hudi/internal/avroarrow"
	"lancegate/internal/source/hudi/internal/logfile"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// logBlock is a block with the place that it was found in.
type logBlock struct {
	logfile.Block
	file  store.Identity
	index int
}

// readBlocks returns the committed blocks of a slice's logs, in the order in which they apply.
func (s *state) readBlocks(ctx context.Context, of *slice) (blocks []logBlock, _ error) {
	for _, log := range of.logs {
		key := s.keyOf(of.Partition, log.name)
		found, err := s.readLog(ctx, key, log)
		if err != nil {
			return nil, fmt.Errorf("file %q: %w", key, err)
		}
		for _, block := range found {
			if block.Kind == logfile.Command {
				blocks = slices.DeleteFunc(blocks, func(earlier logBlock) bool { return earlier.Instant == block.Target })
			} else if s.has(block.Instant) {
				blocks = append(blocks, block)
			}
		}
	}
	// Log compaction leaves the blocks that it has merged, so its own add nothing while all of those are there.
	isPresent := map[string]bool{}
	for _, block := range blocks {
		isPresent[block.Instant] = true
		if slices.ContainsFunc(block.Compacted, func(instant string) bool { return !isPresent[instant] }) {
			return nil, sqlerr.Unsupported("a compacted block in %q whose sources are gone is not supported", block.file.Key)
		}
	}
	return slices.DeleteFunc(blocks, func(block logBlock) bool { return block.Compacted != nil }), nil
}

func (s *state) readLog(ctx context.Context, key string, log dataFile) (blocks []logBlock, _ error) {
	if isNativeLog(log.name) {
		return nil, sqlerr.Unsupported("the native log files of Hudi table version 10 are not supported").
			WithHint(`Compact the table, or read its base files under its name with "_ro" at the end.`)
	}
	object, err := s.Lake.Open(ctx, key)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	data, err := store.ReadExtent(ctx, object, store.Extent{Size: object.Identity().Size})
	if err != nil {
		return nil, err
	}
	parsed, isTorn := logfile.Parse(data)
	for i, block := range parsed {
		blocks = append(blocks, logBlock{Block: block, file: object.Identity(), index: i})
	}
	// A torn block is the remains of a failed task, unless a commit needs it.
	commit := s.timeline.Find(log.instant)
	isOwned := s.timeline.HasCompletionTimes && (log.writers != nil || commit == nil || commit.Known() == nil)
	if isTorn && isOwned || slices.ContainsFunc(log.writers, func(writer string) bool {
		return !slices.ContainsFunc(parsed, func(block logfile.Block) bool { return block.Instant == writer })
	}) {
		return nil, sqlerr.Corrupt("a block that a commit wrote to it is torn or missing")
	}
	return blocks, nil
}

// decodedBlock is a data block's records.
type decodedBlock struct {
	fields []arrow.Field
	columnar.Batch
}

func (s *state) decodeBlock(ctx context.Context, partition string, block logBlock) (*stored, error) {
	decoded, err := store.Cached(s.Cache, store.CacheKey{Object: block.file, Kind: "hudi block", Part: [3]int{block.index}}, func() (d decodedBlock, _ int, err error) {
		switch block.Kind {
		case logfile.Avro:
			d, err = decodeAvro(block.Block)
		case logfile.Parquet:
			d, err = decodeParquet(ctx, block.Content)
		case logfile.HFile:
			err = sqlerr.Unsupported("HFile blocks in Hudi logs are not supported")
		default:
			err = sqlerr.Unsupported("Hudi log blocks of type %d are not supported", block.Kind)
		}
		if err != nil {
			return d, 0, err
		}
		return d, d.Size(), nil
	})
	return &stored{
		key: block.file.Key, partition: partition, instant: block.Instant, fields: decoded.fields, rows: decoded.Rows,
		read: func(_ context.Context, field int) (arrow.Array, error) { return decoded.Columns[field], nil },
	}, err
}

func decodeAvro(block logfile.Block) (d decodedBlock, _ error) {
	record, err := avroarrow.Parse(block.Schema)
	if err != nil {
		return d, err
	}
	encoded, err := block.Records()
	if err == nil {
		d.Batch, err = record.Decode(encoded)
	}
	d.fields = record.Fields
	return d, err
}

func decodeParquet(ctx context.Context, content []byte) (d decodedBlock, _ error) {
	f, err := parquet.Parse(ctx, "a log block", content)
	if err != nil {
		return d, err
	}
	d.fields, d.Rows = f.Fields, f.Rows
	reader := f.NewReader()
	for field := range f.Fields {
		parts := make([]arrow.Array, len(f.Chunks))
		for chunk := range f.Chunks {
			if parts[chunk], err = reader.Read(ctx, chunk, field); err != nil {
				return d, err
			}
		}
		column, err := columnar.Concat(f.Fields[field].Type, parts)
		if err != nil {
			return d, err
		}
		d.Columns = append(d.Columns, column)
	}
	return d, nil
}
