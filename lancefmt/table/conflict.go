package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/pb"
)

// conflict is the error of a change that another writer has overtaken.
func conflict(format string, args ...any) error {
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to a concurrent change: %s", fmt.Sprintf(format, args...)).
		WithHint("Run the transaction again.")
}

func errFilesRemoved() error { return conflict("a drop or a cleanup removed the transaction's files") }

// checkRebase decides whether the draft still makes sense on top of head, and makes head its base if so.
func (d *Draft) checkRebase(ctx context.Context, head *Snapshot) error {
	switch {
	case head == nil && d.base == nil:
		return nil
	case head == nil:
		return conflict("the table was dropped")
	case d.base == nil:
		return sqlerr.New(sqlerr.DuplicateTable, "the table was created by another transaction")
	case head.Identity == d.base.Identity:
		return nil
	case d.defines, d.indexesOwnRows, d.isExclusive:
		return conflict("the table was written to")
	}
	if err := d.checkSameTable(ctx, head); err != nil {
		return err
	}
	for version := d.base.Version() + 1; version <= head.Version(); version++ {
		if err := d.checkRival(ctx, version); err != nil {
			return err
		}
	}
	if err := checkFlags(head.manifest.GetWriterFlags(), "write to"); err != nil {
		return err
	}
	if err := d.checkSchema(head); err != nil {
		return err
	}
	return d.moveTo(ctx, head)
}

// moveTo is the part of checkRebase that depends on the draft's rows.
func (d *Draft) moveTo(ctx context.Context, head *Snapshot) error {
	if err := checkDeletions(ctx, d.deletions, head); err != nil {
		return err
	}
	if d.OnRebase != nil {
		if err := d.OnRebase(ctx, d.base, head); err != nil {
			return err
		}
	}
	d.base = head
	return nil
}

// checkSameTable notices a table that was dropped and made again, whose version numbers start over.
func (d *Draft) checkSameTable(ctx context.Context, head *Snapshot) error {
	if head.Version() < d.base.Version() {
		return conflict("the table was dropped and made again")
	}
	now, err := d.table.Version(ctx, d.base.Version())
	if sqlerr.Is(err, sqlerr.UndefinedObject) {
		return nil // a cleanup took it
	} else if err == nil && !proto.Equal(now.manifest, d.base.manifest) {
		return conflict("the table was dropped and made again")
	}
	return err
}

func (d *Draft) checkRival(ctx context.Context, version uint64) error {
	rival, err := d.table.Version(ctx, version)
	var t *pb.Transaction
	if err == nil {
		t, err = rival.readTransaction(ctx)
	}
	switch {
	case sqlerr.Is(err, sqlerr.UndefinedObject), errors.Is(err, fs.ErrNotExist):
		return conflict("version %d was cleaned up before it could be checked", version)
	case err != nil:
		return err
	case t.GetOverwrite() != nil, t.GetRestore() != nil:
		return conflict("version %d replaced the table's contents", version)
	case t.GetRewrite() != nil && len(d.added) > 0:
		return conflict("version %d compacted the table while an index was being built", version)
	case !hasKnownOperation(t):
		return conflict("version %d is an operation that this release does not know", version)
	}
	return nil
}

func hasKnownOperation(t *pb.Transaction) bool {
	const firstOperation = 100
	fields := t.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); field.Number() >= firstOperation && t.ProtoReflect().Has(field) {
			return true
		}
	}
	return false
}

// checkSchema refuses any change of columns. The id of a dropped or cast column may come to mean
// another one, and the draft's files would then feed it wrong values.
func (d *Draft) checkSchema(head *Snapshot) error {
	same := slices.EqualFunc(d.base.manifest.GetFields(), head.manifest.GetFields(), func(a, b *pb.Field) bool {
		return a.GetId() == b.GetId() && a.GetName() == b.GetName() &&
			a.GetLogicalType() == b.GetLogicalType() && a.GetNullable() == b.GetNullable() && maps.EqualFunc(a.GetMetadata(), b.GetMetadata(), bytes.Equal)
	})
	if !same {
		return conflict("the table's columns were changed")
	}
	return nil
}

func (s *Snapshot) readTransaction(ctx context.Context) (*pb.Transaction, error) {
	if s.transaction != nil {
		return s.transaction, nil
	}
	if s.manifest.GetTransactionFile() == "" {
		return nil, fs.ErrNotExist
	}
	key := s.Table.Folder + "/_transactions/" + s.manifest.GetTransactionFile()
	data, err := store.ReadAll(ctx, s.Table.Lake, key)
	if err != nil {
		return nil, err
	}
	transaction := &pb.Transaction{}
	if err := proto.Unmarshal(data, transaction); err != nil {
		return nil, sqlerr.Corrupt("transaction file %q does not parse", key)
	}
	return transaction, nil
}
